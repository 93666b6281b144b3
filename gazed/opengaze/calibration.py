"""A calibration that is paced by the server, and its result in the protocol's terms."""

import asyncio
import logging
import math
from collections.abc import Awaitable, Callable, Sequence
from statistics import fmean
from typing import NamedTuple, TypeAlias

from gazed.client.aio import AsyncClient
from gazed.client.wire import Keys
from gazed.drift.looks import SAME_PLACE
from gazed.errors import GazedError
from gazed.geometry.screen import Pair, Screen
from gazed.opengaze.records import left_and_right, point
from gazed.protocol.open_gaze import Fields

AFTER_REFUSAL = "These are the targets of a refused calibration."

log = logging.getLogger("gazed")


class PacedTargets(NamedTuple):
    """The defaults are Gazepoint's."""

    places: tuple[Pair, ...] = ((0.5, 0.5), (0.85, 0.15), (0.85, 0.85), (0.15, 0.85), (0.15, 0.15))
    delay_s: float = 0.5
    """For the target to move."""
    timeout_s: float = 1.25
    """For it to stand."""


Tell: TypeAlias = Callable[[str, int, Pair], None]
"""Hears when a target begins and ends: the message's ID, the target's number and its place."""


async def calibrate(
    daemon: AsyncClient, plan: PacedTargets, start: float, tell: Tell
) -> Keys | None:
    """The daemon's result, or None if it came to none."""
    result: Keys | None = None
    shown: list[Keys] = []

    async def present(began: float) -> None:
        onset = start
        for number, (x, y) in enumerate(plan.places, 1):
            end = onset + plan.delay_s + plan.timeout_s
            # A client's display runs late, and may show the target only after the delay. So the
            # first half of its stay is left out.
            shown.append({"x": x, "y": y, "start": end - plan.timeout_s / 2, "end": end})
            tell("CALIB_START_PT", number, (x, y))
            await daemon.request("target", t=onset, began=began, **shown[-1])
            await asyncio.sleep(end - daemon.now())
            tell("CALIB_RESULT_PT", number, (x, y))
            onset = end

    async def repeat(began: float) -> None:
        for target in shown:
            await daemon.request("target", began=began, **target)

    try:
        result = await _collect(daemon, "calibrate", present)
        # The protocol announces no person, so the mapper that stays in use may be the last one's.
        if not result["accepted"] and (await daemon.status())["mapper"]:
            await _collect(daemon, "validate", repeat, note=AFTER_REFUSAL)
    except GazedError as error:
        log.warning("An Open Gaze calibration failed. %s", error)
    return result


async def _collect(
    daemon: AsyncClient, cmd: str, send_targets: Callable[[float], Awaitable[None]], **keys: str
) -> Keys:
    began = (await daemon.request(cmd))["began"]
    try:
        await send_targets(began)
        return await daemon.request("finish", wait=True, began=began, **keys)
    except BaseException:
        await daemon.request("cancel", began=began)
        raise


def result_fields(result: Keys | None, places: Sequence[Pair], eyes: Sequence[str]) -> Fields:
    """Exactly eight values for each place, since PyGaze counts them."""
    found = _gaze_by_target(result)
    fields: dict[str, float] = {}
    for number, place in enumerate(places, 1):
        gaze = next((at for target, at in found if math.dist(target, place) < SAME_PLACE), None)
        fields |= {f"CALX{number}": place[0], f"CALY{number}": place[1]}
        for side, at in zip("LR", left_and_right(eyes, [gaze] * len(eyes)), strict=True):
            fields |= point(side, at, str(number))
    return fields


def summary_fields(result: Keys | None, screen: Screen) -> Fields:
    """The error is in pixels. With no valid point it is the diagonal: zero would look perfect."""
    found = _gaze_by_target(result)
    misses = [math.dist(screen.to_px(*target), screen.to_px(*gaze)) for target, gaze in found]
    return {"AVE_ERROR": fmean(misses or [math.hypot(*screen.size_px)]), "VALID_POINTS": len(found)}


def _gaze_by_target(result: Keys | None) -> list[tuple[Pair, Pair]]:
    return [
        ((at["x"], at["y"]), (at["gaze_x"], at["gaze_y"]))
        for at in (result["targets"] if result and result["accepted"] else ())
        if at["gaze_x"] is not None
    ]
