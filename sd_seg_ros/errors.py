"""The failures that are shown as one line, and never as a traceback."""


class InputError(ValueError):
    """A setting, file or frame that cannot be used. The message names the cause."""


class EngineError(RuntimeError):
    """An engine gave an answer that cannot be true."""
