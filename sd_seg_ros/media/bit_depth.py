"""Converts 16-bit samples to 8 bits. Many cameras fill only the lowest 10 to 14 bits."""

from __future__ import annotations

import numpy as np

from sd_seg_ros.support.errors import InputError

BIT_DEPTH_HELP = "How many bits of a 16-bit sample the camera fills, 8 to 16. 0 means unknown."
MOST_PARTIAL = 14


def check_bit_depth(bit_depth: int) -> None:
    if bit_depth and not 8 <= bit_depth <= 16:
        raise InputError(f"bit_depth must be 8 to 16, or 0, got {bit_depth}")


def to_8_bits(samples: np.ndarray, bit_depth: int) -> np.ndarray:
    """If all samples fit in 14 bits, `bit_depth` is needed: the picture might just be dark."""
    largest = int(samples.max())
    if largest.bit_length() > max(bit_depth, MOST_PARTIAL):
        bit_depth = 16
    elif not bit_depth:
        if (samples % 257).any():  # else it is an 8-bit picture, spread over the whole range
            raise InputError(
                f"its 16-bit samples reach only {largest}: set bit_depth (--bit-depth) to the "
                "bits that the camera fills, such as 10, 12 or 14, or to 16 if it is just dark"
            )
        bit_depth = 16
    if largest.bit_length() > bit_depth:
        raise InputError(f"its samples reach {largest}, so bit_depth cannot be {bit_depth}")
    return (samples >> (bit_depth - 8)).astype(np.uint8)
