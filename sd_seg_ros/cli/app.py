"""The logging and error handling that all commands share."""

import io
import logging
import sys
from typing import NoReturn

import typer

from sd_seg_ros.support.errors import errors_as_one_line


def new_app(help: str) -> typer.Typer:
    return typer.Typer(
        help=help,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )


class _Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr)  # which a progress bar may redirect


def run_app(app: typer.Typer, args: list[str] | None = None) -> NoReturn:
    for package in ("sd_seg_ros", "sd_seg_training"):
        logger = logging.getLogger(package)
        logger.handlers, logger.propagate = [_Lines()], False
        logger.setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="surrogateescape")  # for files' names
    with errors_as_one_line():
        app(args)
    sys.exit(0)
