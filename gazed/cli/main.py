"""Dispatch to a subcommand, and turn a user's mistake into one message.

A subcommand is a module with `configure(parser)` and `run(arguments) -> int`. Only the chosen one
is imported, which keeps `gazed --help` and `gazed status` quick.
"""

import argparse
import ctypes
import io
import os
import sys
from contextlib import suppress
from importlib import import_module

from gazed import __version__
from gazed.errors import GazedError

COMMANDS = {
    "demo": "run and calibrate a simulated participant",
    "init": "write a commented configuration for a device",
    "doctor": "check a configuration, its device and this machine",
    "run": "run the daemon",
    "reload": "have a running daemon read its configuration again",
    "stop": "have a running daemon finish its recording and end",
    "status": "show a running daemon's health",
    "watch": "print a running daemon's messages",
    "calibrate": "show targets in the browser and print the result",
    "import": "make a recording of another tracker's file, an eye video or a table",
    "fit": "fit a mapper to a calibration file or a recording",
    "study": "compare mappers and layouts on a folder of calibration files",
    "export": "turn a recording into CSV, BIDS or an HTML report",
    "timing": "measure the tracker's or the display's delay in a LabRecorder file",
    "detect": "find the pupil in a video or a folder of images",
    "marker": "write a printable calibration marker, or tags for a screen",
    "units": "write systemd units for this installation",
    "keys": "make CURVE keys for access from another machine",
}


def main() -> int:
    # BLAS reads these when NumPy is imported. Its threads would compete with the daemon's loop.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    # With these, Windows can take a minute to open a camera. OpenCV reads this when it is loaded.
    os.environ.setdefault("OPENCV_VIDEOIO_MSMF_ENABLE_HW_TRANSFORMS", "0")
    if library := os.environ.get("PYLSL_LIB"):
        # conda's liblsl brings a newer C++ runtime, too late if NumPy has loaded the system's.
        with suppress(OSError):  # It is reported where LSL is first needed.
            ctypes.CDLL(library)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every locale has a degree sign.
    parser = argparse.ArgumentParser(
        prog="gazed", description="Turn an eye tracker's raw signal into calibrated gaze."
    )
    parser.add_argument("--version", action="version", version=f"gazed {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        subparser = commands.add_parser(name, help=summary, description=summary)
        if sys.argv[1:2] == [name]:
            module = import_module(f"gazed.cli.{name}")
            module.configure(subparser)
            subparser.set_defaults(run=module.run)
    arguments = parser.parse_args()
    try:
        return int(arguments.run(arguments))
    except BrokenPipeError:
        # The reader, such as `head`, has had enough; keep the interpreter's last flush quiet.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (GazedError, OSError) as error:
        cause = str(error)
        if isinstance(error, OSError) and error.filename:
            cause = f"{error.filename}: {error.strerror}."
        print(f"gazed: {cause}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
