"""The errors that users see as one line, and how a process ends when something fails."""

import ctypes
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

PR_SET_PDEATHSIG = 1


class InputError(ValueError):
    """A setting, file or frame that cannot be used. The message names the cause."""


class EngineError(RuntimeError):
    """An engine failed, or returned an impossible result such as NaN."""


def cause_of(error: Exception) -> str:
    """The error in one line."""
    if isinstance(error, InputError):
        return str(error)
    return f"{type(error).__name__}: {' '.join(str(error).split())}"


@contextmanager
def errors_as_one_line() -> Iterator[None]:
    """A user's mistake ends the process with status 2, and an engine's failure with 1."""
    try:
        yield
    except (InputError, OSError, EngineError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1 if isinstance(error, EngineError) else 2)


@contextmanager
def terminated_as_interrupted() -> Iterator[None]:
    """Makes SIGTERM raise KeyboardInterrupt, as Ctrl-C does."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def die_with_parent() -> None:
    """Has Linux kill this process when its parent ends, even if it is stopped or hung by then."""
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
