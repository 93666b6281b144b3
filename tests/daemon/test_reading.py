import numpy as np

from simulation.reader import page, read_through
from simulation.virtual import VirtualDaemon


def fixations(daemon, phase, since):
    return [
        message
        for message in daemon.about("event.fixation")
        if message["phase"] == phase and message["t"] - message.get("duration_s", 0) > since
    ]


def test_fixations_have_their_line_and_word_while_gaze_sinks(tmp_path):
    daemon, random = VirtualDaemon(tmp_path, record=False), np.random.default_rng(0)
    areas = page(random, lines=5)
    words, places = read_through(random, areas)
    places[:, 1] += np.linspace(0, 0.07, len(places))
    expected = [(areas[word]["line"], str(word + 1)) for word in words]
    daemon.calibrate()
    for trial in (1, 2):
        daemon.look(0.9, 0.9, 0.3)
        began = daemon.t
        daemon.ask("trial", id=trial, areas=areas)
        for number, (x, y) in enumerate(places):
            # A display that changes with gaze is still the same page.
            daemon.ask("areas", areas=[*areas, {"circle": [0.9, 0.05, 1 + number % 2]}])
            daemon.look(x, y, 0.25)
        daemon.look(0.9, 0.9, 0.3)
        daemon.ask("end_trial")
        for phase in ("start", "end"):
            seen = fixations(daemon, phase, began)[: len(words)]
            assert [(each["line"], each["area"]) for each in seen] == expected
            assert np.allclose([each["y"] for each in seen], places[:, 1], atol=0.005)
        assert fixations(daemon, "start", began)[-1]["line"] is None
    began = daemon.t
    daemon.look(0.3, 0.3, 0.3)
    assert "line" not in fixations(daemon, "start", began)[0]
