import numpy as np

from gazed import SimulatedParticipant
from simulation.rig import GRID, Daemon, until


def test_a_csv_calibrates_and_validates_itself_faster_than_real_time(tmp_path):
    shown = [(x, y, "calibration") for x, y in GRID] + [(0.3, 0.7, "validation")]
    shown.insert(4, (0.7, 0.3, "validation"))
    participant, lines = SimulatedParticipant(blinks_per_minute=0), []
    for number, (x, y, phase) in enumerate(shown):
        participant.show(x, y, 2.0 * number)
        for t in 2 * number + np.arange(100) / 50:
            sure = len(lines) % 5 > 0
            eye = participant.sample(t) if sure else (0, 0)
            found = x + len(lines) % 3 / 1000, y  # a marker's detected place jitters
            lines.append(",".join(map(str, (t, *eye, *found, phase, 0.9 if sure else 0.4))))
    header = "t,eye_x,eye_y,target_x,target_y,phase,confidence"
    (tmp_path / "x.csv").write_text("\n".join([header, *lines]))
    source = {"device": "replay", "file": "x.csv", "speed": 10}
    with Daemon(tmp_path, source, calibration={"window_ms": [700, 1800]}) as daemon:
        validation = until(lambda: daemon.client.report()["validation"])
        result = daemon.client.report()["result"]
        status = until(lambda: (s := daemon.client.status())["source"]["problem"] and s)
        until(lambda: daemon.client.latest().state == "lost")
    assert result["accepted"]
    assert len(validation["targets"]) == 2
    assert len(result["targets"]) == 9
    assert validation["mapper"] == result["mapper"]
    assert validation["accuracy_deg"] < 0.6
    assert 0.15 < validation["data_loss"] < 0.25
    assert (status["source"]["nominal_rate_hz"], status["problems"]) == (
        50,
        ["The file has ended."],
    )
