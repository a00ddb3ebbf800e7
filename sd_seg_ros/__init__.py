"""Semantic segmentation that says when not to trust it."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sd_seg_ros.support.errors import EngineError, InputError

if TYPE_CHECKING:
    from sd_seg_ros.inference.segmenter import Segmenter
    from sd_seg_ros.perception import Perception, Report
    from sd_seg_ros.segmentation import Segmentation

__version__ = "0.1.0"
__all__ = ["EngineError", "InputError", "Perception", "Report", "Segmentation", "Segmenter"]

_HOMES = {
    "Perception": "perception",
    "Report": "perception",
    "Segmentation": "segmentation",
    "Segmenter": "inference.segmenter",
}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that a node can handle Ctrl-C before the slow imports begin."""
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
