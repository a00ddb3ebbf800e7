"""Parses the names of several cameras, and settings that differ between them."""

from __future__ import annotations

import re

from sd_seg_ros.support.errors import InputError

CAMERAS_HELP = "Names of several cameras, such as `front,rear`. Each name prefixes its topics."
MOST_CAMERAS = 8


def camera_names(text: str) -> tuple[str, ...]:
    """Parses the `cameras` parameter. If it is empty, there is one camera, with an empty name."""
    names = tuple(name.strip() for name in text.split(",") if name.strip())
    well_formed = all(re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name) for name in names)
    if not well_formed or len(set(names)) < len(names) or len(names) > MOST_CAMERAS:
        raise InputError(
            f"cameras must be up to {MOST_CAMERAS} different names of letters, digits and _, "
            f"like `front,rear`, got {text!r}"
        )
    return names or ("",)


def topic_of(camera: str, name: str) -> str:
    return f"{camera}/{name}" if camera else name


def by_camera(setting: str, text: str, cameras: str) -> dict[str, str]:
    """Parses text such as `front=a, rear=b`."""
    items = [item.partition("=") for item in text.split(",") if item.strip()]
    values = {name.strip(): value.strip() for name, _, value in items}
    known = set(camera_names(cameras)) - {""}
    if not (values.keys() <= known and all(values.values())):
        raise InputError(
            f"{setting} must be like `NAME=VALUE, NAME=VALUE`, with names from cameras "
            f"({cameras!r}), got {text!r}"
        )
    return values
