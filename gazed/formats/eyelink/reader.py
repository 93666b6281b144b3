"""An ASC file as a whole. It is read twice: for its structure, and then for its samples."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from statistics import median

from gazed.errors import GazedError
from gazed.formats.eyelink.areas import DisplayReader
from gazed.formats.eyelink.lines import BROKEN_OFF, Line, keyword_lines, number
from gazed.formats.eyelink.messages import MessageReader, TimedText, pixels_per_degree, timed_text
from gazed.formats.eyelink.samples import RecordingBlock, SampleReader
from gazed.formats.rate import MAX_RATE_HZ
from gazed.formats.tracker_file import SIDES, TrackerFile
from gazed.geometry.screen import Pair, Screen
from gazed.samples import SampleBlock

NOMINAL_DISTANCE_MM = 600.0
"""The file tells only how many pixels a degree has. Any distance gives the same degrees."""
_COORDS = re.compile(r"(GAZE|DISPLAY)_COORDS[\s=]+((?:-?\d+(?:[.,]\d+)?[\s,]*){4})$")
_CONVERT_AGAIN = "Convert its EDF file again, with edf2asc's defaults."


def read_asc(path: Path) -> TrackerFile:
    """The file's session. Its samples are read when they are asked for."""
    outline = _Outline(path)
    blocks = [block for block in outline.blocks if block.eyes]
    if not blocks:
        raise GazedError(
            f"{path} has no samples between START and END. It holds events only, or an editor has "
            f"saved it as UTF-16 or with other line ends. {_CONVERT_AGAIN}"
        )
    origin_px, size_px = outline.coordinates()
    eyes = tuple(side for side in SIDES if any(side in block.eyes for block in blocks))
    pupil = "DIAMETER" if all(block.pupil == "DIAMETER" for block in blocks) else "AREA"
    samples = SampleReader(path, eyes, origin_px, pupil)

    display = DisplayReader(path.parent, origin_px, size_px)
    messages = MessageReader(display, origin_px, outline.corrects_drift)
    for message in outline.messages:
        messages.read(message)
    ends_ms = [block.end_ms for block in blocks if math.isfinite(block.end_ms)]
    log = messages.finished([end_ms / 1000 for end_ms in ends_ms])
    notes = display.notes() + _notes_on(blocks)

    def read() -> Iterator[SampleBlock]:
        for block in blocks:
            yield from samples.blocks(block)
        if unreadable := outline.unreadable + samples.unreadable:
            notes.append(f"Lines of {path} that cannot be read were left out: {unreadable}.")

    recorded = []
    for block in blocks:
        end_ms = block.end_ms if math.isfinite(block.end_ms) else samples.last_ms(block)
        recorded.append((block.start_ms / 1000, end_ms / 1000))
    return TrackerFile(
        participant=path.stem,
        name=path.stem,
        size_px=size_px,
        screen=outline.screen(size_px),
        eyes=eyes,
        rate_hz=blocks[0].rate_hz,
        pupil_unit="area" if pupil == "AREA" else "arbitrary",
        blocks=read,
        recorded=recorded,
        log=log,
        notes=notes,
        started=outline.started,
        rate_changes=[
            ((block.start_ms - 0.5) / 1000, block.rate_hz)
            for before, block in pairwise(blocks)
            if block.rate_hz != before.rate_hz
        ],
    )


def _notes_on(blocks: list[RecordingBlock]) -> list[str]:
    notes = []
    if cut := [block for block in blocks if not math.isfinite(block.end_ms)]:
        notes.append(
            f"The recording from {cut[0].start_ms / 1000:.3f} s has no END, so the file was cut "
            "short. Its samples are kept as far as they go."
        )
    if len({block.pupil for block in blocks}) > 1:
        notes.append("Some pupil sizes were diameters. They were turned into areas like the rest.")
    return notes


class _Outline:
    """All of a file but its samples."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.blocks: list[RecordingBlock] = []
        self.messages: list[TimedText] = []
        self.started: datetime | None = None
        self.corrects_drift = False
        self.unreadable = 0
        self._px_per_deg: list[Pair] = []
        self._input: str | None = None
        self._open: RecordingBlock | None = None
        for line in keyword_lines(path):
            try:
                self._read(line)
            except (ValueError, IndexError):
                self.unreadable += 1
        self._close(path.stat().st_size)

    def coordinates(self) -> tuple[Pair, tuple[int, int]]:
        """The top left pixel, and the screen's size."""
        told: dict[str, set[tuple[float, ...]]] = {"GAZE": set(), "DISPLAY": set()}
        for message in self.messages:
            if found := _COORDS.match(message.text):
                words = (word.rstrip(",") for word in found[2].split())
                told[found[1]].add(tuple(map(number, words)))
        corners = [each for each in told["GAZE"] or told["DISPLAY"] if len(each) == 4]
        if len(corners) > 1:
            raise GazedError(
                f"The screen's pixels change within {self._path}: {corners[0]} and {corners[1]}. "
                "Cut the file in two at that change, and import each part."
            )
        left, top, right, bottom = corners[0] if corners else (0, 0, 0, 0)
        if right <= left or bottom <= top:
            raise GazedError(
                f"{self._path} has no GAZE_COORDS that run from the screen's top left to its "
                f"bottom right. {_CONVERT_AGAIN}"
            )
        return (left, top), (round(right - left) + 1, round(bottom - top) + 1)

    def screen(self, size_px: tuple[int, int]) -> Screen | None:
        """A screen on which a degree has as many pixels as the tracker says, if it does."""
        if self._px_per_deg:
            across, down = map(median, zip(*self._px_per_deg, strict=True))
        elif scale := pixels_per_degree(self.messages):
            across = down = scale
        else:
            return None
        mm_per_deg = NOMINAL_DISTANCE_MM * math.radians(1)
        width_px, height_px = size_px
        size_mm = round(width_px / across * mm_per_deg, 1), round(height_px / down * mm_per_deg, 1)
        return Screen(size_mm, size_px, NOMINAL_DISTANCE_MM)

    def _read(self, line: Line) -> None:
        words, block = line.rest.split(), self._open
        if line.keyword == BROKEN_OFF:
            raise ValueError("not a whole line")
        match line.keyword:
            case "**":
                self._header(line.rest)
            case "MSG":
                if message := timed_text(line.rest):
                    self.messages.append(message)
                else:
                    self.unreadable += 1
            case "BUTTON":
                self._signal(line.keyword, words)
            case "INPUT":
                if self._input not in (None, words[1]):  # Its state is repeated at each START.
                    self._signal(line.keyword, words)
                self._input = words[1]
            case "START":
                self._close(line.position)
                self._open = RecordingBlock(number(words[0]), line.position)
            case "PUPIL" if block:
                block.pupil = words[0]
            case "SAMPLES" if block:
                self._describe(block, words)
            case "END" if block:
                block.end_ms = number(words[0])
                self._close(line.position)
                self._resolution(words)

    def _header(self, text: str) -> None:
        key, _, value = (part.strip() for part in text.partition(":"))
        if key == "DATE":
            with suppress(ValueError, OverflowError, OSError):
                self.started = datetime.strptime(value, "%a %b %d %H:%M:%S %Y").astimezone()
        elif key == "SOURCE":
            # From the EyeLink 1000 on, which are "CL", a drift check only measures by default.
            self.corrects_drift = not value.endswith("CL")

    def _signal(self, keyword: str, words: list[str]) -> None:
        time, *state = words
        self.messages.append(TimedText(number(time) / 1000, " ".join([keyword, *state])))

    def _describe(self, block: RecordingBlock, words: list[str]) -> None:
        if words[0] != "GAZE":
            raise GazedError(
                f"The samples of {self._path} are {words[0][:20]} data, and not gaze on the "
                f"screen. {_CONVERT_AGAIN}"
            )
        block.rate_hz = number(words[words.index("RATE") + 1])
        if not 1 <= block.rate_hz <= MAX_RATE_HZ:
            raise ValueError("not a rate")
        block.eyes = tuple(side for side in SIDES if side.upper() in words)

    def _resolution(self, words: list[str]) -> None:
        with suppress(ValueError):  # It is missing where the eye was never seen.
            at = words.index("RES")
            across, down = map(number, words[at + 1 : at + 3])
            if 1 < across < 1e4 and 1 < down < 1e4:
                self._px_per_deg.append((across, down))

    def _close(self, position: int) -> None:
        if self._open:
            self._open.end_byte = position
            self.blocks.append(self._open)
        self._open = None
