"""The reading measures of a trial's areas, which are in reading order (Rayner, 1998)."""

from collections.abc import Sequence
from typing import NamedTuple


class ReadingMeasures(NamedTuple):
    skipped: int = 1
    first_pass_s: float | None = None
    go_past_s: float | None = None
    regressed: int | None = None


def reading_measures(
    words: Sequence[int | None], durations_s: Sequence[float]
) -> dict[int, ReadingMeasures]:
    """The measures of each word that was not skipped.

    `words` has each fixation's word, by its place in the text, and None for one that is on none.
    """
    measures = {}
    furthest = -1
    for first, word in enumerate(words):
        if word is None or word <= furthest:
            continue
        furthest = word
        after_pass = first
        while after_pass < len(words) and words[after_pass] == word:
            after_pass += 1
        past = after_pass
        while past < len(words) and (words[past] or 0) <= word:
            past += 1
        next_word = words[after_pass] if after_pass < len(words) else None
        measures[word] = ReadingMeasures(
            skipped=0,
            first_pass_s=sum(durations_s[first:after_pass]),
            go_past_s=sum(durations_s[first:past]),
            regressed=int(next_word is not None and next_word < word),
        )
    return measures
