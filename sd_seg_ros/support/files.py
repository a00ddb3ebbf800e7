"""Reading users' files, and writing ours so that a kill never leaves half of one."""

from __future__ import annotations

import os
import re
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from sd_seg_ros.support.errors import InputError


def cache_folder() -> Path:
    """The folder for files that can be rebuilt, such as compiled graphs."""
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "sd_seg_ros"


def write_atomically(path: Path, data: bytes) -> None:
    """Replaces `path` with `data` in one step. Until then the old file is untouched."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")  # its own name may be too long
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def check_writable(folder: Path) -> None:
    """Creates the folder and tries to write in it, so that a command fails before its work."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"cannot write in {folder}: {error.strerror}") from error


@contextmanager
def plain_name(path: Path) -> Iterator[str]:
    """A link to the file, for libraries that take only names in UTF-8, and read % as a pattern."""
    with tempfile.TemporaryDirectory() as folder:
        link = Path(folder) / f"file{path.suffix if path.suffix.isascii() else ''}"
        link.symlink_to(path.resolve())
        yield str(link)


def printable(name: str) -> str:
    """A file's name with any bytes that are not UTF-8 escaped."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def read_lines(path: Path, comments: bool = False) -> list[tuple[int, str]]:
    """The numbered lines of a user's list, without empty rows and Excel's `sep=`."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is no UTF-8 text: save it as UTF-8") from error
    lines = enumerate((line.strip() for line in text.splitlines()), 1)
    skipped = r'[,;"\s]*|sep=.?' + ("" if comments else '|"?#.*')
    return [(n, line) for n, line in lines if not re.fullmatch(skipped, line)]


def read_yaml(path: Path) -> dict[str, Any]:
    """Reads a YAML file that must hold a mapping."""
    try:
        values = yaml.safe_load(path.read_bytes())
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"cannot read {path}: {' '.join(str(error).split())}") from error
    if not isinstance(values, dict):
        raise InputError(f"{path} must hold lines of the form `name: value`")
    return values


def check_format_version(values: dict[str, Any], newest: int) -> None:
    """Refuses a file in a newer format than this release can read."""
    if (version := int(values["format_version"])) > newest:
        raise InputError(
            f"its format version is {version}, and this release reads up to {newest}: "
            "upgrade sd_seg_ros"
        )


def holds_something(path: Path) -> bool:
    """Whether it is a file, or a folder with something in it."""
    return path.is_file() or (path.is_dir() and any(path.iterdir()))


def refuse_to_overwrite(path: Path) -> None:
    if holds_something(path):
        raise InputError(f"{path} holds earlier results: choose another name, or add --overwrite")


def shipped(folder: str) -> Path:
    """Finds `models/`, `config/` or `launch/`, in a checkout or in an installation's `share/`."""
    package = Path(__file__).resolve().parents[1]
    roots = [package.parent, *(prefix / "share" / package.name for prefix in package.parents)]
    for root in roots:
        if (root / "package.xml").is_file() and (root / folder).is_dir():
            return root / folder
    raise InputError(f"the {folder} folder of {package} is missing: install sd_seg_ros again")
