"""The largest frame that is accepted, from a file, a message or a caller."""

from __future__ import annotations

from sd_seg_ros.support.errors import InputError

MAX_PIXELS = 7680 * 4320
MAX_ASPECT = 16


def check_frame_size(height: int, width: int) -> None:
    if height < 1 or width < 1:
        raise InputError(f"the frame is empty: {width}x{height}")
    if height * width > MAX_PIXELS:
        raise InputError(f"a frame may have {MAX_PIXELS:,} pixels (8K), got {width}x{height}")
    if max(height, width) > MAX_ASPECT * min(height, width):
        raise InputError(
            f"one side of a frame may be {MAX_ASPECT} times the other, got {width}x{height}"
        )
