"""Runs the daemon's core over a source in virtual time, and records it."""

import logging
import math
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from gazed.config import StorageSettings
from gazed.daemon.problems import log
from gazed.daemon.virtual import Audience, InlineWorker, VirtualCore
from gazed.daemon.worker import Worker
from gazed.errors import GazedError
from gazed.outputs.recorder import Recorder
from gazed.protocol.results import Body, Result, Validation
from gazed.recording.importing.player import Player, start_of
from gazed.recording.importing.source import Source
from gazed.runtime.files import drafting

_TOLD_FAILURES = 10


class Outcome(Audience):
    def __init__(self) -> None:
        self.count = 0
        self.first_t = self.last_t = math.nan
        self.reports: list[Result | Validation] = []
        """Each calibration's result and each validation."""
        self.notes: list[str] = []
        self._failures: Counter[str] = Counter()

    @property
    def warnings(self) -> list[str]:
        failed = self._failures.most_common(_TOLD_FAILURES)
        told = [f"{text} ({count} times)" if count > 1 else text for text, count in failed]
        if untold := self._failures.total() - sum(count for _, count in failed):
            told.append(f"{untold} more commands failed.")
        return self.notes + told

    def message(self, topic: str, body: Body) -> None:
        if topic == "calibration.result":
            self.reports.append(msgspec.convert(body, Result))
        elif topic == "calibration.validation":
            self.reports.append(msgspec.convert(body, Validation))
        elif topic == "command.error":
            self._failures[f"`{body['cmd'] or 'marker'}` failed. {body['error']}"] += 1


def write_recording(
    source: Source,
    path: Path,
    progress: Callable[[int], object] = lambda _: None,
    worker: Callable[..., Worker] = InlineWorker,
) -> Outcome:
    """The file appears only once it is complete. `progress` is told of each few new samples."""
    with ExitStack() as stack:
        samples = stack.enter_context(closing(source.samples))
        if (first := next(samples, None)) is None:
            raise GazedError("There are no samples to import.")
        draft = stack.enter_context(drafting(path))
        storage = Path(stack.enter_context(TemporaryDirectory(ignore_cleanup_errors=True)))
        stack.callback(log.setLevel, log.level)
        log.setLevel(logging.ERROR)  # The outcome has what a daemon would warn of.
        # No camera is opened and no search runs, and the lab's own storage is left alone.
        calibration = msgspec.structs.replace(source.config.calibration, search_s=0.0)
        config = replace(
            source.config, scene=None, storage=StorageSettings(storage), calibration=calibration
        )
        in_scene = source.in_scene or source.config.setup().scene
        setup = msgspec.structs.replace(
            config.setup(),
            scene=in_scene,
            frames=source.has_frames,
            screen_from_data=source.screen_from_data,
        )
        recorder = Recorder(setup, config.lsl.name)
        recorder.open_draft(draft, source.started, source.config.to_dict())
        outcome = Outcome()
        first_t = start_of(first) - config.source.delay_ms / 1000
        start_t = first_t if source.start_t is None else source.start_t
        daemon = VirtualCore(config, outcome, start_t, worker)
        daemon.core.hub.reading = None
        stack.callback(daemon.loop.close)
        if config.source.gaze:  # An import changes no position that a tracker gave.
            daemon.core.anchors.learns = False
            daemon.core.inferred_anchors.enabled = False
        try:
            try:
                daemon.listen(recorder)
                player = Player(daemon, recorder, progress, first_t)
                player.play(chain([first], samples), source)
            finally:
                daemon.stop()
                recorder.close()
                recorder.wait(math.inf, give_up=True)
            recorder.catch_up()
        except OSError as error:
            if not recorder.problem:
                raise
            raise GazedError(f"Cannot write {path}: {error.strerror}.") from error
    outcome.count, outcome.first_t, outcome.last_t = player.count, first_t, player.last_t
    outcome.notes = source.notes + player.notes
    return outcome
