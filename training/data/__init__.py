"""Labelled frames: finding them, checking them and reading them."""

from sd_seg_training.data.dataset import Dataset, load_split
from sd_seg_training.data.split import VOID, Split

__all__ = ["VOID", "Dataset", "Split", "load_split"]
