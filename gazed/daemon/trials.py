"""The commands about what is on display: `trial`, `areas` and `end_trial`."""

from gazed.errors import GazedError
from gazed.protocol import commands
from gazed.session import facts
from gazed.session.records import Body, Trial
from gazed.session.state import Session


def fact_of(
    command: commands.TrialCommand, t: float, variables: Body, session: Session
) -> facts.Fact:
    """Nothing is dated before the start of the trial that is under way."""
    if session.trial:
        t = max(t, session.trial.start)
    match command:
        case commands.Trial():
            return facts.TrialBegan(Trial(command.id, t, variables), command.areas)
        case commands.Areas():
            return facts.AreasShown(command.areas, t)
    if not session.trial:
        raise GazedError("There is no trial to end. Send `trial` first.")
    return facts.TrialEnded(t, variables)
