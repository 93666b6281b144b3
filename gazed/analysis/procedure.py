"""How the gaze that counts in one recording came about: the facts for a methods section."""

from dataclasses import dataclass

from gazed.analysis.design import Choices
from gazed.analysis.mappers_used import mappers_used
from gazed.analysis.measures import Measures
from gazed.analysis.quality import PartQuality, part_qualities
from gazed.formats.recording import Recording
from gazed.geometry.screen import Screen
from gazed.profiles import SourceSettings
from gazed.session.facts import Checked, Validated
from gazed.session.records import MapperRecord


@dataclass(frozen=True)
class Procedure:
    """It is small, so that a whole study's can be kept."""

    date: str | None
    version: str
    source: SourceSettings
    rates_hz: list[float]
    eyes: list[str]
    """The sides that gave gaze."""
    screen: Screen
    in_scene: bool
    """The screen is a scene camera's image."""
    screen_from_data: bool
    """Only the screen's pixels and degrees are known."""
    own_gaze: bool
    """The tracker's own gaze was used."""
    corrected_own_gaze: bool
    reflections: bool
    pupil_shift: bool
    anchors: bool
    inferred_anchors: bool
    lines: bool
    """Fixations were put on lines of text."""
    refit: str | None
    choices: Choices
    parts: list[PartQuality]

    @property
    def tracker(self) -> str:
        """The tracker's maker and model, or else its profile."""
        maker, model = self.source.manufacturer, self.source.model
        name = model if model.startswith(maker) else f"{maker} {model}"
        return name.strip() or self.source.device


def procedure_of(measures: Measures) -> Procedure:
    """The facts about the trials' gaze, or about all gaze if there are no trials."""
    recording, parts = measures.recording, part_qualities(measures)
    source = recording.source
    used = mappers_used(recording.moments, measures.design.timed_trials)
    definitions = [mapper.definition for mapper in used if mapper.definition]
    shifts = [shift for definition in definitions for shift in definition.pupil_shifts if shift]
    unfitted = [mapper for mapper in used if source.gaze and not mapper.result]
    any_counted = any(part.counts["anchor"] for part in parts)
    # A refit also learns from what came after the trials.
    anchors = any_counted and (recording.is_refitted or any(mapper.anchor for mapper in used))
    inferred = any(mapper.inferred for mapper in used)
    corrected = any(map(_has_learnt, unfitted))
    if recording.is_refitted and unfitted:
        corrected = corrected or anchors or _has_known_targets(recording)
    return Procedure(
        date=recording.started[:10] if recording.started else None,
        version=recording.version,
        source=source,
        rates_hz=[source.rate_hz, *(rate_hz for _, rate_hz in recording.rate_changes)],
        eyes=[side for eye, side in enumerate(source.eyes) if _gave_gaze(measures, used, eye)],
        screen=recording.screen_as_seen(),
        in_scene=recording.setup.scene,
        screen_from_data=recording.setup.screen_from_data,
        own_gaze=bool(unfitted),
        corrected_own_gaze=corrected,
        reflections=any(any(definition.lamps) for definition in definitions),
        pupil_shift=any(shift.is_learnt for shift in shifts),
        anchors=anchors,
        inferred_anchors=inferred,
        lines=any(fixation.line is not None for fixation in measures.fixations),
        refit=recording.origin if recording.is_refitted else None,
        choices=measures.choices,
        parts=parts,
    )


def _gave_gaze(measures: Measures, used: list[MapperRecord], eye: int) -> bool:
    is_mapped = [not mapper.definition or bool(mapper.definition.eyes[eye]) for mapper in used]
    return eye in measures.states.eyes_seen and (any(is_mapped) or not used)


def _has_learnt(mapper: MapperRecord) -> bool:
    """Whether a mapper changes a tracker's own gaze."""
    eyes = filter(None, mapper.definition.eyes if mapper.definition else ())
    return any(eye.field or any(eye.drift) for eye in eyes)


def _has_known_targets(recording: Recording) -> bool:
    for fact, _ in recording.moments:
        if isinstance(fact, Checked | Validated) and fact.known:
            return True
    return False
