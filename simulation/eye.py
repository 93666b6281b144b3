"""A scripted eye in degrees, whose true events are known."""

import math
import random

from gazed.signal.events import EventDetector


class Eye:
    """Each method appends one movement. `marks` holds the times between them."""

    def __init__(self, rate_hz, noise_deg=0.02, seed=0):
        self.rate_hz, self.noise_deg = rate_hz, noise_deg
        self.samples, self.marks = [], [0.0]
        self.x = self.y = 0.0
        self._random = random.Random(seed)

    def move(self, seconds, offset_deg, angle=0.0):
        """Goes `offset_deg(elapsed_s)` away from the present position."""
        start, dx, dy = self.marks[-1], math.cos(angle), math.sin(angle)
        while (t := len(self.samples) / self.rate_hz) < start + seconds:
            offset = offset_deg(t - start)
            x = self._random.gauss(self.x + offset * dx, self.noise_deg)
            y = self._random.gauss(self.y + offset * dy, self.noise_deg)
            self.samples.append((t, x, y))
        if math.isfinite(offset := offset_deg(seconds)):
            self.x, self.y = self.x + offset * dx, self.y + offset * dy
        self.marks.append(start + seconds)
        return self

    def fixate(self, seconds):
        return self.move(seconds, lambda t: 0)

    def lose(self, seconds):
        return self.move(seconds, lambda t: math.nan)

    def pursue(self, seconds, speed_deg_s, angle=0.0):
        return self.move(seconds, lambda t: speed_deg_s * t, angle)

    def saccade(self, amplitude_deg, angle=0.0, slowness=1.0):
        """A half cosine with the main sequence's duration."""
        seconds = slowness * (0.021 + 0.0022 * amplitude_deg)
        return self.move(
            seconds, lambda t: amplitude_deg * (1 - math.cos(math.pi * t / seconds)) / 2, angle
        )

    def eyelid(self, reach_deg, angle):
        """A blink as the JAZZ-novo records it: out in 80 ms, and an exponential glide back."""
        self.move(0.08, lambda t: reach_deg * math.sin(math.pi * t / 0.16) ** 2, angle)
        return self.move(0.7, lambda t: reach_deg * (math.exp(-t / 0.1) - 1), angle)

    def events(self, kind=None, blinks_in_signal=False):
        """The bodies announced, with `kind` and `announced`. Sets `blinking` to its times."""
        detector, found, self.blinking = EventDetector(self.rate_hz, blinks_in_signal), [], []
        for t, x, y in self.samples:
            for event in detector.push(t, x, y):
                _, body = event.message()
                found.append(body | {"kind": event.kind, "announced": t})
            if detector.blinking:
                self.blinking.append(t)
        return [event for event in found if kind in (None, event["kind"])]

    def story(self, blinks_in_signal=False):
        """The kinds of event in order, without the aborted ones."""
        kinds = []
        for event in self.events(blinks_in_signal=blinks_in_signal):
            if event["phase"] == "start":
                kinds.append(event["kind"])
            elif event["aborted"]:
                kinds.pop()
        return kinds
