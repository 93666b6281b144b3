"""Files as EyeLink's edf2asc and Tobii Pro Lab write them, of an eye whose gaze is known."""

import numpy as np

SIZE_PX = (1024, 768)
ASC_HEAD = (
    "** CONVERTED FROM p01.edf using edfapi 4.2\n** DATE: Mon Mar  6 06:45:52 2017\n"
    "** SOURCE: EYELINK CL\n**\n\nMSG\t0 DISPLAY_COORDS 0 0 1023 767\n"
)


def reading(count, rate_hz=1000, seed=0):
    """Gaze in pixels that rests for 0.25 s on each of eight words, line after line."""
    t = np.arange(count) / rate_hz
    word, within_s = np.divmod(t, 0.25)
    here, before = (150 + 100 * (number % 8) for number in (word, np.maximum(word - 1, 0)))
    x = before + (here - before) * np.minimum(within_s / 0.03, 1)
    gaze = np.column_stack([x, np.full(count, 384.0)])
    return (gaze + np.random.default_rng(seed).normal(0, 0.2, gaze.shape)).round(1)


def asc_block(start_ms, gaze, eyes=("RIGHT",), rate_hz=1000, pupil="AREA", size=1000.0):
    """The lines from `START` to `END`. `gaze` has x and y of each eye, and NaN where it is lost."""
    sides = "\t".join(eyes)
    yield f"MSG\t{start_ms - 1} GAZE_COORDS 0.00 0.00 1023.00 767.00\n"
    yield f"START\t{start_ms} \t{sides}\tSAMPLES\tEVENTS\nPRESCALER\t1\nPUPIL\t{pupil}\n"
    yield f"SAMPLES\tGAZE\t{sides}\tRATE\t{rate_hz:7.2f}\tTRACKING\tCR\tFILTER\t2\n"
    t_ms = start_ms
    for number, row in enumerate(np.reshape(gaze, (len(gaze), -1, 2)).tolist()):
        t_ms = start_ms + 1000 * number // rate_hz
        cells = (
            f"{x:7.1f}\t{y:7.1f}\t{size:7.1f}" if x == x else "   .\t   .\t    0.0" for x, y in row
        )
        yield "\t".join([str(t_ms), *cells, "...\n"])
        if number % 250 == 0:
            yield f"SFIX R   {t_ms}\n"
    yield f"END\t{t_ms + 1} \tSAMPLES\tEVENTS\tRES\t  35.00\t  30.00\n"


def asc_validation(t_ms, error_deg, places, offset_px=(0.0, 0.0)):
    """The right eye's validation, which missed each place by the same offset."""
    yield f"MSG\t{t_ms} !CAL VALIDATION HV9 R RIGHT GOOD ERROR {error_deg} avg. 2.0 max\n"
    dx, dy = offset_px
    for number, (x, y) in enumerate(places):
        yield (
            f"MSG\t{t_ms} VALIDATE R 4POINT {number} RIGHT  at {x:.0f},{y:.0f}  "
            f"OFFSET {error_deg} deg.  {dx},{dy} pix.\n"
        )


def pro_lab_rows(participant, start_us, gaze, stimuli, rate_hz=120):
    """A recording's rows, as dictionaries. The left eye is 10 pixels left of the right eye."""
    about = {
        "Participant name": participant,
        "Recording name": "Recording1",
        "Recording date": "06.05.2025",
        "Recording start time": "14:52:38.524",
        "Recording resolution height [px]": SIZE_PX[1],
        "Recording resolution width [px]": SIZE_PX[0],
        "Average validation accuracy [°]": 0.42,
        "Average validation accuracy [px]": 16,
    }
    yield about | {"Recording timestamp [ms]": 0, "Event": "RecordingStart"}
    for number, ((x, y), stimulus) in enumerate(zip(gaze.tolist(), stimuli, strict=True)):
        since_us = round(1e6 * (0.1 + number / rate_hz))
        row = about | {
            "Recording timestamp [ms]": round(since_us / 1000),
            "Sensor": "Eye Tracker",
            "Eyetracker timestamp [μs]": start_us + since_us,
            "Presented Stimulus name": stimulus,
            "Presented Media name": f"{stimulus}.png" if stimulus else "",
        }
        for side, own_x in (("left", x - 5), ("right", x + 5)):
            row[f"Validity {side}"] = "Valid" if x == x else "Invalid"
            if x == x:
                row[f"Pupil diameter {side} [mm]"] = 3.1
                row[f"Eye position {side} Z [DACS mm]"] = 620.0
                for axis, value in (("X", own_x), ("Y", y)):
                    row[f"Gaze point {side} {axis} [DACS px]"] = round(value, 1)
                    row[f"Gaze point {side} {axis} [DACS mm]"] = round(0.3 * value, 2)
        yield row
        if number == 60:
            stamp = {"Recording timestamp [ms]": row["Recording timestamp [ms]"]}
            yield about | stamp | {"Sensor": "Mouse"}
            yield about | stamp | {"Event": "KeyboardEvent", "Event value": "space"}


def pro_lab_export(rows, decimal=","):
    """The text of an export of these rows."""
    rows = list(rows)
    names = list(dict.fromkeys(name for row in rows for name in row))

    def cell(value):
        return str(value).replace(".", decimal) if isinstance(value, float) else str(value)

    lines = [names, *([cell(row.get(name, "")) for name in names] for row in rows)]
    return "".join("\t".join(line) + "\n" for line in lines)
