"""Semantic segmentation that says when not to trust it."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sd_seg_ros.errors import EngineError, InputError

if TYPE_CHECKING:
    from sd_seg_ros.inference.segmentation import Segmentation
    from sd_seg_ros.inference.segmenter import Segmenter

__version__ = "0.1.0"
__all__ = ["EngineError", "InputError", "Segmentation", "Segmenter"]


def __getattr__(name: str) -> Any:
    """Imports torch only for those who segment: the camera and the planner start without it."""
    if name in ("Segmentation", "Segmenter"):
        return getattr(import_module(f"sd_seg_ros.inference.{name.lower()}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
