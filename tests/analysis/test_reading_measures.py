import pytest

from gazed.analysis.reading import reading_measures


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
