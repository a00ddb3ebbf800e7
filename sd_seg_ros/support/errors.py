"""The failures that are shown as one line, and never as a traceback."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A setting, file or frame that cannot be used. The message names the cause."""


class EngineError(RuntimeError):
    """An engine gave an answer that cannot be true."""


@contextmanager
def errors_as_one_line() -> Iterator[None]:
    """A user's mistake ends the process with status 2, and an engine's failure with 1."""
    try:
        yield
    except (InputError, OSError, EngineError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1 if isinstance(error, EngineError) else 2)
