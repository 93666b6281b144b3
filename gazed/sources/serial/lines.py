"""A serial tracker that prints one line of numbers for each sample, as Arduino sketches do."""

import re

from gazed.samples import Sample
from gazed.sources.channels import ArrivalClock, SerialChannelSettings, to_sample
from gazed.sources.serial.port import SerialDriver

MAX_LINE_BYTES = 4096

# Arduino's plotter lets a value have a label, as in "x:512".
_LABEL = re.compile(rb"\b[A-Za-z_]\w*+ *[:=]\s*")
_SEPARATOR = re.compile(rb"\s*[,;]\s*| *\t *| +")
# "512,5;498,25" is two numbers to one reader, and four to another.
_DECIMAL_COMMA, _OTHER_GAP = re.compile(rb"\d,\d"), re.compile(rb"\d[;\s]+[-+]?\d")


class Driver(SerialDriver[SerialChannelSettings]):
    Settings = SerialChannelSettings

    def __init__(self, settings: SerialChannelSettings) -> None:
        super().__init__(settings)
        self._columns = [channel - 1 for channel in settings.channels + settings.pupil_channels]
        self._clock = ArrivalClock(settings.rate_hz, self.losses)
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
            self._pending, self._whole = b"", False
            self.losses["malformed_lines"] += 1
        return self._clock.stamp(samples, now - wire_s, len(data))

    def _parse(self, line: bytes) -> Sample | None:
        if b"," in line and _DECIMAL_COMMA.search(line) and _OTHER_GAP.search(line):
            self.losses["decimal_commas"] += 1
            return None
        fields = _SEPARATOR.split(_LABEL.sub(b"", line).strip(b" "))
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
            self.losses["malformed_lines"] += 1
            return None
        return to_sample(0.0, values, len(self.settings.eyes), self.settings.lost_values)
