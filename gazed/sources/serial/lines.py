"""A serial tracker that prints one line of numbers for each sample, as Arduino sketches do."""

import re
from operator import itemgetter

from gazed.samples import Sample
from gazed.signal.clock import ArrivalClock
from gazed.sources.channels import to_sample
from gazed.sources.serial.port import FULL_READ_BYTES, RowSettings, SerialDriver

MAX_LINE_BYTES = 4096

# Arduino's plotter lets a value have a label, as in "x:512" or "Lead 1 (mV): 512". The value is
# matched too, so that a word in its place, such as "ovf", does not become part of the next label.
_LABELLED = re.compile(
    rb"(?<![^\s,;(\[])(?!(?:nan|inf)\b)[^\d\s,;:=.+(\[-][^,;:=\t]{0,40}+[:=]\s*([^\s,;]*)"
)
_NO_BRACKETS = bytes.maketrans(b"()[]{}", b"      ")
_SEPARATOR = re.compile(rb"\s*[,;]\s*| *\t *| +")
# "512,5;498,25" is two numbers to one reader, and four to another.
_DECIMAL_COMMA, _OTHER_GAP = re.compile(rb"\d,\d"), re.compile(rb"\d[;\s]+[-+]?\d")


class LineDriver(SerialDriver[RowSettings]):
    Settings = RowSettings

    def __init__(self, settings: RowSettings) -> None:
        super().__init__(settings)
        self._columns = [channel - 1 for channel in settings.all_channels]
        self._clock = ArrivalClock(settings.rate_hz, self.losses, self.interrupted)
        self.restart()

    def restart(self) -> None:
        self._pending = b""
        self._whole = False
        self._width = self._last_width = 0

    def decode(self, data: bytes, now: float) -> list[Sample]:
        *lines, self._pending = (self._pending + data).replace(b"\r", b"\n").split(b"\n")
        samples, wire_s = [], 0.0
        for line in lines:
            # The first line may have begun before the port was opened.
            if self._whole and line.strip() and (sample := self._parse(line)):
                samples.append(sample)
                wire_s = (len(line) + 1 + len(self._pending)) * 10 / self.settings.baud
            self._whole = True
        if len(self._pending) > MAX_LINE_BYTES:
            self._refuse(self._pending)
            self._pending, self._whole = b"", False
        return self._clock.stamp(samples, now - wire_s, len(data) >= FULL_READ_BYTES)

    def _parse(self, line: bytes) -> Sample | None:
        bare = _LABELLED.sub(itemgetter(1), line).translate(_NO_BRACKETS).strip(b" ")
        if b"," in line and _DECIMAL_COMMA.search(line) and _OTHER_GAP.search(bare):
            self._refuse(line, "decimal_commas")
            return None
        fields = _SEPARATOR.split(bare)
        # Lost bytes join lines or fields, and move values into other columns. So a number of
        # columns is believed only once two lines in a row have it.
        if len(fields) == self._last_width:
            self._width = len(fields)
        self._last_width = len(fields)
        if not self._width:
            return None
        try:
            values = [float(fields[column]) for column in self._columns]
        except (ValueError, IndexError):
            values = []
        if not values or len(fields) != self._width:
            self._refuse(line)
            return None
        settings = self.settings
        return to_sample(0.0, values, settings, settings.lost_values, len(settings.glint_channels))

    def _refuse(self, line: bytes, cause: str = "malformed_lines") -> None:
        self.losses[cause] += 1
        self.unread = line[:80]
