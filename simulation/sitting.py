"""The simulated participant before the daemon's real core, with a presenter that obeys `next`."""

from gazed.samples import Sample
from gazed.sources.participant import SimulatedParticipant
from simulation.virtual import VirtualDaemon

FRAMES_S = 2 / 60
"""From a presenter's hearing of a target to its onset."""


class Sitting(VirtualDaemon):
    def __init__(self, folder, seed=0, rate_hz=200, record=False, **participant):
        super().__init__(folder, record=record, rate_hz=rate_hz)
        self.eye, self.shown = SimulatedParticipant(seed, **participant), []
        self.wait(0.2)

    def wait(self, seconds):
        rate_hz, samples = self.config.source.rate_hz, []
        for _ in range(max(1, round(seconds * rate_hz))):
            self.t += 1 / rate_hz
            eye = (float("nan"),) * 2 if self.shut else self.eye.sample(self.t)
            samples.append(Sample(self.t, eye))
        self.run(self.core.hub.samples, samples)

    def answer(self, cmd, **keys):
        reply = self.send(cmd, **keys)
        while not reply:
            self.wait(0.02)
        assert reply["ok"], reply
        return reply

    def present(self, cmd, looks_at=lambda place, shown: place, **keys):
        """A whole run. `looks_at` is given each target and those before; None shuts the eye."""
        self.shown = []
        self.eye.show(0.5, 0.5, self.t - 1)
        self.wait(0.2)
        self.ask(cmd, **keys)
        while place := self.answer("next")["target"]:
            self.wait(FRAMES_S)
            self.shut = () if (seen := looks_at(place, self.shown)) else (0,)
            self.eye.show(*seen or place, self.t)
            self.shown.append(place)
            self.ask("target", x=place[0], y=place[1])
        return self.answer("finish", wait=True)
