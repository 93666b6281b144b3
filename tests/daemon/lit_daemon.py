"""A virtual daemon whose eye shows corneal reflections."""

import numpy as np
import pytest

from gazed.samples import Sample
from simulation.lit_eye import LitEye
from simulation.virtual import VirtualDaemon


class LitDaemon(VirtualDaemon):
    def __init__(self, folder):
        self.eye = LitEye(look_alikes=(-30 + 10j,))
        super().__init__(folder, glints=True, rate_hz=30)

    def look(self, x, y, seconds):
        for _ in range(round(30 * seconds)):
            self.t += 1 / 30
            row = (self.eye.row(x, y) + 1000 * np.r_[self.shift, np.zeros(16)]).tolist()
            self.core.hub.samples([Sample(self.t, tuple(row[:2]), glints=tuple(row[2:]))])
        self.run(self.core.tick)

    def gaze_at(self, x, y):
        self.look(x, y, 0.6)
        return pytest.approx((self.gaze[-1].x, self.gaze[-1].y), abs=0.02)
