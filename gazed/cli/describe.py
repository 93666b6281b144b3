"""Calibration results and validation figures as text."""

from collections.abc import Sequence

from gazed.protocol.results import R2, Figures, FitReport, HeldOutTarget, TargetFigures, Validation


def describe_result(report: FitReport) -> str:
    lines = [f"Calibration {'accepted' if report.accepted else 'REFUSED'}: {report.kind}"]
    lines += [f"  {sentence}" for sentence in (*report.reasons, *report.notes)]
    if report.error_deg is not None:
        lines.append(f"  Cross-validated error {report.error_deg:.2f}°, {_r2(report.r2)}")
    if report.formula:
        lines.append(f"  {report.formula}")
    if pursuit := report.pursuit:
        lines.append(
            f"  Pursuit: lag {figure(pursuit.lag_ms, '{:.0f} ms')}, "
            f"{figure(pursuit.kept_share, '{:.0%}')} of the samples kept, "
            f"{figure(pursuit.coverage, '{:.0%}')} of the screen covered"
        )
    if report.targets:
        rows = [[_place(at), figure(at.error_deg), _redo(at)] for at in report.targets]
        lines += ["", columns([["target", "error", ""], *rows])]
    return "\n".join(lines)


def describe_validation(figures: Validation) -> str:
    rows = [[_place(at), *_quality(at), _redo(at)] for at in figures.targets]
    if len(figures.eyes) > 1:
        rows += [[f"eye {n}", *_quality(eye), ""] for n, eye in enumerate(figures.eyes, 1)]
    return (
        f"Validation: accuracy {figure(figures.accuracy_deg)}, "
        f"E_deg {figure(figures.e_deg)}, {_r2(figures.r2)}\n"
        f"  {'Passed' if figures.passed else 'FAILED'}: the limit is {figures.limit_deg:g}°\n"
        + "".join(f"  {sentence}\n" for sentence in (*figures.reasons, *figures.notes))
        + "\n"
        + columns(
            [
                ["target", "accuracy", "RMS-S2S", "SD", "loss", ""],
                *rows,
                ["overall", *_quality(figures), ""],
            ]
        )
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


def _quality(of: Figures) -> list[str]:
    angles_deg = of.accuracy_deg, of.precision_rms_deg, of.precision_sd_deg
    return [*map(figure, angles_deg), figure(of.data_loss, "{:.0%}")]


def _place(target: HeldOutTarget | TargetFigures) -> str:
    return f"({target.x:.2f}, {target.y:.2f})"


def _redo(target: HeldOutTarget | TargetFigures) -> str:
    return "redo" if target.redo else ""


def _r2(r2: R2) -> str:
    x, y = (figure(value, "{:.3f}") for value in r2)
    return f"R² {x} in x and {y} in y"
