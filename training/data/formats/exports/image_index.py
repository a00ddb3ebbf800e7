"""Finds an image from the path that it had on another machine."""

from __future__ import annotations

import re
from pathlib import Path

from sd_seg_ros.support.errors import InputError
from sd_seg_training.data.formats import folders

UPLOAD_PREFIX = re.compile("^[0-9a-f]{8}(-|__)")  # which Label Studio gives an uploaded file


class ImageIndex:
    def __init__(self, root: Path) -> None:
        self.paths = sorted(folders.walk(root))
        self._by_stem: dict[str, list[Path]] = {}
        self._by_upload_name: dict[str, list[Path]] = {}
        self._written_as: dict[tuple[Path, Path], str] = {}
        for path in self.paths:
            self._by_stem.setdefault(folders.folded(path.stem), []).append(path)
            self._by_upload_name.setdefault(_upload_name(path.stem), []).append(path)

    def find(self, written: str, source: Path) -> Path:
        """The one image that `source` means by `written`."""
        if len(best := self.matches(written, source)) != 1:
            problem = f"could be {best[0]} or {best[1]}" if best else "is not in the set's folder"
            raise InputError(f"{source} marks the image {written}, which {problem}")
        if (other := self._written_as.setdefault((source, best[0]), written)) != written:
            raise InputError(
                f"{source} marks both {other} and {written}, but only {best[0]} fits either: "
                "give the images the names that they have in the export"
            )
        return best[0]

    def matches(self, written: str, source: Path) -> list[Path]:
        """The images of that name whose folders are most like its own, and then like `source`'s."""
        wanted = Path(written.replace("\\", "/"))
        candidates = (
            self._by_stem.get(folders.folded(wanted.stem))
            or self._by_stem.get(folders.folded(wanted.name))
            or self._by_upload_name.get(_upload_name(wanted.stem), [])
        )

        def similarity(path: Path) -> tuple[int, ...]:
            shared = sum(part in path.parts for part in wanted.parts)
            nearby = sum(part in path.parts for part in source.parent.parts)
            return shared, nearby, path.parent == source.parent

        best = max(map(similarity, candidates), default=None)
        return [path for path in candidates if similarity(path) == best]


def _upload_name(stem: str) -> str:
    """The stem as a web tool stores it: with underscores for spaces, and without punctuation."""
    plain = UPLOAD_PREFIX.sub("", folders.folded(stem)).strip().replace(" ", "_")
    return re.sub(r"[^-\w.]", "", plain)
