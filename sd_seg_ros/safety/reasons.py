"""The named reasons for which the safety flag is raised."""

from __future__ import annotations

from collections.abc import Iterable
from enum import Enum


class Reason(str, Enum):
    # Faults: there is no usable picture. Stop.
    STARTING = "starting"
    STALE = "stale"
    BAD_FRAME = "bad_frame"
    ERROR = "error"
    BLIND = "blind"
    FROZEN = "frozen"
    LATE = "late"
    PAUSED = "paused"
    # Doubt: there is a picture, but the model may be wrong about it. Creep.
    UNCERTAIN = "uncertain"
    UNFAMILIAR = "unfamiliar"
    UNKNOWN_OBJECT = "unknown_object"
    REPEATING = "repeating"

    @property
    def is_fault(self) -> bool:
        return self not in DOUBTS


DOUBTS = {Reason.UNCERTAIN, Reason.UNFAMILIAR, Reason.UNKNOWN_OBJECT, Reason.REPEATING}


def names(reasons: Iterable[Reason]) -> list[str]:
    """The reasons' names, in a fixed order with faults first."""
    present = set(reasons)
    return [reason.value for reason in Reason if reason in present]
