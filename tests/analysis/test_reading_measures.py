from collections import Counter

import numpy as np
import pytest

import gazed
from gazed.analysis.reading import reading_measures
from simulation.reader import page, read_through


def test_the_measures_of_a_sentence_with_a_skip_and_regressions():
    words = [0, 0, 2, 1, 2, 3, None, 3, 5, 0, 5]
    found = reading_measures(words, [2.0**power for power in range(len(words))])
    assert found == {
        0: (0, 1 + 2, 1 + 2, 0),
        2: (0, 4, 4 + 8 + 16, 1),
        3: (0, 32, 32 + 64 + 128, 0),
        5: (0, 256, 256 + 512 + 1024, 1),
    }


@pytest.mark.parametrize("words", [[], [None, None]])
def test_without_a_fixation_on_a_word_all_are_skipped(words):
    assert reading_measures(words, [0.2] * len(words)) == {}


@pytest.fixture(scope="module")
def reading(tracker):
    """Two pages, read with gaze that sinks by more than a line. Gives the words that were read."""
    daemon, random, truth = tracker(), np.random.default_rng(1), []
    for number in range(2):
        areas = page(random, lines=4)
        words, places = read_through(random, areas)
        daemon.look(0.5, 0.95, 0.2)
        daemon.ask("trial", id=number, areas=[*areas, {"name": "page", "rect": [0, 0, 1, 0.6]}])
        for (x, y), sunk in zip(places, np.linspace(0, 0.07, len(places)), strict=True):
            daemon.look(x, y + sunk, 0.2)
        daemon.ask("end_trial")
        truth += [(number, str(word + 1), areas[word]["line"]) for word in words]
    return gazed.read(daemon.finish()), truth


def test_each_table_has_the_word_of_the_line_that_was_read(reading):
    data, truth = reading
    fixations = data.fixations().drop_nulls("area")
    assert fixations["trial", "area", "line"].rows() == truth
    counts = Counter((trial, word) for trial, word, _ in truth)
    for row in data.trials().drop_nulls("line").to_dicts():
        count = counts[row["trial"], row["area"]]
        assert (row["fixations"], row["dwell_s"]) == (count, pytest.approx(0.2 * count, abs=0.09))
    led = data.saccades().join(fixations, left_on=["t", "trial"], right_on=["saccade_t", "trial"])
    assert len(led) > 50 and led["end_area"].to_list() == led["area"].to_list()


def test_a_period_changes_no_fixations_word(reading):
    data, _ = reading
    late = data.period(5, "end").fixations().drop_nulls("trial")
    same = data.fixations().join(late, on="t", how="semi")
    assert len(late) > 10 and late["area", "line"].equals(same["area", "line"])


def test_a_page_turn_gives_new_words_and_a_word_that_changes_does_not(tracker):
    def line_of(text):
        return [
            {"text": word, "line": 1, "rect": [0.1 + 0.2 * n, 0.45, 0.3 + 0.2 * n, 0.55]}
            for n, word in enumerate(text.split())
        ]

    daemon = tracker()
    daemon.ask("trial", id=1)
    for text, x in (("a x c", 0.2), ("a b c", 0.4), ("d e c", 0.2), ("a b c", 0.6)):
        daemon.ask("areas", areas=line_of(text))
        daemon.look(x, 0.5, 0.3)
    daemon.ask("end_trial")
    data = gazed.read(daemon.finish())
    assert data.fixations().drop_nulls("area")["area", "text"].rows() == [
        *(("1", "a"), ("2", "b"), ("1 (page 2)", "d"), ("3", "c"))
    ]
    assert data.trials()["text"].to_list() == list("axcdec")
    assert data.trials()["fixation_s"].to_list() == pytest.approx([0.3] * 4 + [0] * 2, abs=0.03)


def test_areas_beside_a_text_or_within_a_word_are_not_in_its_order(tracker):
    words = [{"line": 1, "rect": [0.1 + 0.2 * n, 0.45, 0.3 + 0.2 * n, 0.55]} for n in range(3)]
    picture = {"name": "picture", "rect": [0, 0, 1, 0.2]}
    letter = {"name": "letter", "rect": [0.38, 0.45, 0.42, 0.55]}
    daemon = tracker()
    daemon.ask("trial", id=1, areas=[*words, picture, letter])
    for place in ((0.2, 0.5), (0.5, 0.1), (0.4, 0.5), (0.6, 0.5)):
        daemon.look(*place, 0.3)
    daemon.ask("end_trial")
    trials = gazed.read(daemon.finish()).trials()
    assert trials["fixations"].to_list() == [1] * 5
    assert trials["skipped"].to_list() == [0, 0, 0, None, None]
