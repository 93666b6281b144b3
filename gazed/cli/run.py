"""`gazed run`: the daemon."""

import logging
import os
import sys
from argparse import ArgumentParser, Namespace
from logging.handlers import QueueHandler, QueueListener
from pathlib import Path
from queue import SimpleQueue

from gazed.runtime import system

_SYSLOG_LEVELS = {logging.INFO: 6, logging.WARNING: 4}


class _JournalFormat(logging.Formatter):
    """The journal adds the time itself, and takes the priority from a prefix."""

    def format(self, record: logging.LogRecord) -> str:
        return f"<{_SYSLOG_LEVELS.get(record.levelno, 3)}>{super().format(record)}"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("config", type=Path, help="a TOML file, such as `gazed init` writes")


def run(arguments: Namespace) -> int:
    from gazed.daemon.problems import Throttle, log
    from gazed.daemon.service import serve
    from gazed.formats.kinds import require_kind

    require_kind(arguments.config, "configuration")
    # A thread writes the log: a terminal stands still after Ctrl-S, and on Windows after a click.
    lines: SimpleQueue[logging.LogRecord] = SimpleQueue()
    handler, writer = QueueHandler(lines), QueueListener(lines, logging.StreamHandler())
    stream = os.fstat(sys.stderr.fileno())
    in_journal = os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"
    plain = logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%H:%M:%S")
    handler.setFormatter(_JournalFormat() if in_journal else plain)
    handler.addFilter(Throttle())
    logging.getLogger().addHandler(handler)
    log.setLevel(logging.INFO)
    writer.start()
    try:
        system.run(serve(arguments.config))
    finally:
        writer.stop()
    return 0
