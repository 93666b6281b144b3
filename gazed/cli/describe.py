"""Calibration results and validation figures as text."""

from collections.abc import Mapping, Sequence
from typing import Any

_QUALITY = {
    "accuracy": ("accuracy_deg", "{:.2f}°"),
    "RMS-S2S": ("precision_rms_deg", "{:.2f}°"),
    "SD": ("precision_sd_deg", "{:.2f}°"),
    "loss": ("data_loss", "{:.0%}"),
}


def describe_result(report: Mapping[str, Any]) -> str:
    """The text of `Calibration.report()`, or of a `calibration.result` message."""
    lines = [f"Calibration {'accepted' if report['accepted'] else 'REFUSED'}: {report['kind']}"]
    lines += [f"  {sentence}" for sentence in (*report["reasons"], *report["notes"])]
    if report["error_deg"] is not None:
        lines.append(f"  Cross-validated error {report['error_deg']:.2f}°, {_r2(report['r2'])}")
    if report["formula"]:
        lines.append(f"  {report['formula']}")
    if pursuit := report["pursuit"]:
        lines.append(
            f"  Pursuit: lag {figure(pursuit['lag_ms'], '{:.0f} ms')}, "
            f"{figure(pursuit['kept_share'], '{:.0%}')} of the samples kept, "
            f"{figure(pursuit['coverage'], '{:.0%}')} of the screen covered"
        )
    if report["targets"]:
        rows = [[_place(at), figure(at["error_deg"]), _redo(at)] for at in report["targets"]]
        lines += ["", columns([["target", "error", ""], *rows])]
    return "\n".join(lines)


def describe_validation(figures: Mapping[str, Any]) -> str:
    """The text of `judged()`, or of a `calibration.validation` message."""

    def quality(of: Mapping[str, Any]) -> list[str]:
        return [figure(of[key], form) for key, form in _QUALITY.values()]

    rows = [[_place(at), *quality(at), _redo(at)] for at in figures["targets"]]
    if len(figures["eyes"]) > 1:
        rows += [[f"eye {n}", *quality(eye), ""] for n, eye in enumerate(figures["eyes"], 1)]
    return (
        f"Validation: accuracy {figure(figures['accuracy_deg'])}, "
        f"E_deg {figure(figures['e_deg'])}, {_r2(figures['r2'])}\n"
        f"  {'Passed' if figures['passed'] else 'FAILED'}: the limit is {figures['limit_deg']:g}°\n"
        + "".join(f"  {sentence}\n" for sentence in (*figures["reasons"], *figures["notes"]))
        + "\n"
        + columns([["target", *_QUALITY, ""], *rows, ["overall", *quality(figures), ""]])
    )


def figure(value: float | None, form: str = "{:.2f}°") -> str:
    return "-" if value is None else form.format(value)


def columns(rows: Sequence[Sequence[str]]) -> str:
    """An indented table, its first column aligned left and the others right."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "  ".join(["", name.ljust(first), *map(str.rjust, cells, widths)]).rstrip()
        for name, *cells in rows
    )


def _place(target: Mapping[str, Any]) -> str:
    return f"({target['x']:.2f}, {target['y']:.2f})"


def _redo(target: Mapping[str, Any]) -> str:
    return "redo" if target["redo"] else ""


def _r2(r2: Sequence[float | None]) -> str:
    x, y = (figure(value, "{:.3f}") for value in r2)
    return f"R² {x} in x and {y} in y"
