"""Fetches CamVid, and the split that the paper's authors used, from pinned public commits."""

from __future__ import annotations

import hashlib
import http.client
import math
import re
import tempfile
import urllib.request
import zipfile
import zlib
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import IO

from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.files import holds_something
from sd_seg_ros.support.progress import track

ARCHIVE_URL = (
    "https://codeload.github.com/alexgkendall/SegNet-Tutorial/zip/"
    "bb68b64e72cb004b3ed927fee0f5624dd8097498"
)
LISTS_URL = (
    "https://raw.githubusercontent.com/XuJiacong/PIDNet/"
    "f71b1f7b28f40088140861bb6453e769988fbdbe/data/list/camvid"
)
# Of the files themselves, since GitHub does not promise an archive the same bytes twice
FRAMES_DIGEST = "691a09d6d2d70388c46f0aa77da532ba38b48e1b38395b657fb38c117a7fb549"
LISTS_DIGEST = "d7f6f4b7aa6db8d02ab48ac75b7c5ff6b77debc799e10fead7f5c106b6a371a1"

AUTHORS_SPLIT = "authors_split"
MEMBER = re.compile(r"[^/]+/CamVid/((?:train|val|test)(?:annot)?/\w+\.png)")
MEGABYTE, MAX_MEGABYTES, TIMEOUT_S = 10**6, 400, 60


def download(target: Path, archive_url: str = ARCHIVE_URL, lists_url: str = LISTS_URL) -> bool:
    """`target` appears whole and checked, or not at all. False if it was there already."""
    if holds_something(target):
        if _digests(target) != (FRAMES_DIGEST, LISTS_DIGEST):
            raise InputError(f"{target} holds something else than this download: choose another")
        return False
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".download", dir=target.parent) as scratch:
        folder = Path(scratch) / "camvid"
        (folder / AUTHORS_SPLIT).mkdir(parents=True)
        for split in ("train", "val", "test"):
            with tempfile.TemporaryFile(dir=scratch) as file:
                _fetch(f"{lists_url}/{split}.lst", file)
                names = re.findall(rb"^\w+/(\w+\.png) ", file.read(), re.M)
            (folder / AUTHORS_SPLIT / f"{split}.txt").write_bytes(b"\n".join([*names, b""]))
        with tempfile.TemporaryFile(dir=scratch) as file:
            _fetch(archive_url, file)
            _unpack(file, folder, archive_url)
        expected = {archive_url: FRAMES_DIGEST, lists_url: LISTS_DIGEST}
        for (url, wanted), got in zip(expected.items(), _digests(folder), strict=True):
            if got != wanted:
                raise InputError(f"what came from {url} is not what was published: nothing is kept")
        folder.replace(target)
    return True


def _fetch(url: str, file: IO[bytes]) -> None:
    try:
        with urllib.request.urlopen(url, timeout=TIMEOUT_S) as response:
            length = int(response.headers.get("Content-Length", 0))
            chunks = iter(partial(response.read, MEGABYTE), b"")
            for chunk in track(chunks, "megabytes", math.ceil(length / MEGABYTE) or None):
                file.write(chunk)
                if max(length, file.tell()) > MAX_MEGABYTES * MEGABYTE:
                    raise InputError(f"it has over {MAX_MEGABYTES} MB")
        if file.tell() < length:
            raise InputError(f"the connection broke after {file.tell()} of {length} bytes")
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise InputError(f"cannot download {url}: {error}") from error
    file.seek(0)


def _unpack(file: IO[bytes], folder: Path, url: str) -> None:
    try:
        with zipfile.ZipFile(file) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_MEGABYTES * MEGABYTE:
                raise InputError(f"{url} would unpack to over {MAX_MEGABYTES} MB")
            for name in archive.namelist():
                if match := MEMBER.fullmatch(name):
                    (folder / match[1]).parent.mkdir(exist_ok=True)
                    (folder / match[1]).write_bytes(archive.read(name))
    except (zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"what came from {url} is cut short or no zip archive: {error}") from error


def _digests(folder: Path) -> tuple[str, str]:
    return digest(folder.glob("*/*.png")), digest(folder.glob(f"{AUTHORS_SPLIT}/*.txt"))


def digest(paths: Iterable[Path]) -> str:
    """Of the files' contents, names and folders' names."""
    total = hashlib.sha256()
    for name, path in sorted((f"{path.parent.name}/{path.name}", path) for path in paths):
        total.update(name.encode() + hashlib.sha256(path.read_bytes()).digest())
    return total.hexdigest()
