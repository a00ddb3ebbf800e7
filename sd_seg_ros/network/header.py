"""Reads what a weights file or a checkpoint says about itself. It needs no torch."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sd_seg_ros.network.pretrained import BACKBONES, Pretrained
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.files import check_format_version, plain_name

FORMAT_VERSION = 3
METADATA_KEY = "sd_seg_ros"


@contextmanager
def opened(
    path: Path, key: str, newest: int, kind: str, framework: str = "numpy"
) -> Iterator[tuple[Any, Any]]:
    """A safetensors file, and the versioned JSON under `key` in its metadata."""
    import safetensors  # which a robot that only runs an export lacks

    try:
        path.stat()  # so that an error names this file, and not the link
        with plain_name(path) as link, safetensors.safe_open(link, framework) as file:
            description = json.loads((file.metadata() or {})[key])
            check_format_version(description, newest)
            yield file, description
    except (OSError, InputError) as error:
        raise InputError(f"cannot read {path}: {error}") from error
    except safetensors.SafetensorError as error:
        raise InputError(f"{path} is cut short or is no safetensors file ({error})") from error
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is no {kind} written by sd-seg-train") from error


def read_header(path: Path) -> dict[str, Any]:
    with opened(path, METADATA_KEY, FORMAT_VERSION, "weights file") as (_, description):
        return description


def backbone_of(path: Path) -> Pretrained | None:
    """What a weights file needs beside itself."""
    description = read_header(path)
    try:
        name = description["architecture"].get("backbone")
        return None if name is None else BACKBONES[name]
    except (AttributeError, KeyError, TypeError) as error:
        raise InputError(
            f"{path} does not describe a model that is known here ({error})"
        ) from error
