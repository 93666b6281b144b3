"""The commands about what is on display: `trial`, `areas` and `end_trial`."""

from gazed.daemon.collector import Collector
from gazed.daemon.hub import Hub
from gazed.daemon.live_session import LiveSession
from gazed.daemon.recording import LiveRecording
from gazed.errors import GazedError
from gazed.protocol import commands
from gazed.protocol.results import Body
from gazed.session import facts
from gazed.session.records import Trial
from gazed.session.review import LATE_S
from gazed.session.timetable import showings

MAX_DATED_AHEAD = 256
_NO_TRIAL = "No recent trial was under way at that time. This counts only if its `trial` follows."


class Trials:
    def __init__(
        self, hub: Hub, live: LiveSession, collector: Collector, recording: LiveRecording
    ) -> None:
        self._hub, self._live = hub, live
        self._collector, self._recording = collector, recording

    def carry_out(
        self, command: commands.TrialCommand, t: float, variables: Body, is_dated: bool
    ) -> Body:
        """Enter the command at time `t`, and return its reply.

        `is_dated` says that `t` is the sender's, so that the command may have overtaken others.
        """
        self._require_room(t)
        warning = self._recording.broke_off
        match command:
            case commands.BeginTrial():
                self._collector.check_whose(t + LATE_S)
                self._live.enter(facts.TrialBegan(Trial(command.id, t, variables), command.areas))
                self._hub.activity.note("trial", {"t": t, "id": command.id})
            case commands.Areas():
                self._live.enter(facts.AreasShown(command.areas, t))
            case commands.EndTrial():
                ended = facts.TrialEnded(t, variables)
                if not self._ends_a_trial(ended):
                    if not is_dated:
                        raise GazedError("There is no trial to end. Send `trial` first.")
                    self._collector.check_whose(t)
                    warning = warning or _NO_TRIAL
                self._live.enter(ended)
        return {"t": t, "warning": warning} if warning else {"t": t}

    def _require_room(self, t: float) -> None:
        now = self._hub.sample_now()
        ahead = [change for change in self._live.session.changes if change.t > now]
        if t > now and len(ahead) >= MAX_DATED_AHEAD:
            raise GazedError(
                f"{MAX_DATED_AHEAD} trial commands are waiting for their times already. "
                "Send each nearer to its time."
            )

    def _ends_a_trial(self, ended: facts.TrialEnded) -> bool:
        change = ended.change()
        return any(
            each.change == change for each in showings((*self._live.session.changes, change))
        )
