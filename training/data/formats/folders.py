"""Finds a data set's images, pairs them with their masks, and assigns them to splits."""

from __future__ import annotations

import logging
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Set
from pathlib import Path
from typing import NamedTuple

from sd_seg_ros.media.images import IMAGE_SUFFIXES, natural_order
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.files import read_lines

log = logging.getLogger(__name__)

SPLITS = {"train": ("train", "training"), "val": ("val", "valid", "validation"), "test": ("test",)}
IMAGE_FOLDERS = (
    "images",
    "image",
    "img_dir",
    "imgs",
    "img",
    "frames",
    "rgb",
    "JPEGImages",
    "RUGD_frames-with-annotations",
)
MASK_FOLDERS = (
    *("masks", "labels", "annotations", "gt", "SegmentationClassPNG", "SegmentationClass"),
    *("RUGD_annotations", "mask", "label", "ann_dir", "segmentation", "ground_truth"),
)
MASK_ENDINGS = ("_L", "_mask", "_label", "_gt", "_seg", "-mask", ".mask")
NO_CLASS_FILES = re.compile(r"readme|licen[cs]e|notes|(train|val|test|default)(?!.*class)", re.I)
UNSPLIT = "all"
_SPLIT_FOLDERS = [name for names in SPLITS.values() for name in names]


class Pair(NamedTuple):
    name: str  # the image's path in its folder, without the suffix
    image: Path
    mask: Path


def find_folders(
    root: Path, images: Path | None, masks: Path | None
) -> dict[str, tuple[Path, Path]]:
    """The image folder and mask folder of each split. A set without splits has `UNSPLIT`."""
    if not root.is_dir():
        raise InputError(f"{root} is no folder")
    named = images or masks
    images = locate(root, images) if images else _subfolder(root, IMAGE_FOLDERS)
    masks = locate(root, masks) if masks else _subfolder(root, MASK_FOLDERS)
    found = {}
    for split, names in SPLITS.items():
        candidates = [(_subfolder(images, names), _subfolder(masks, names))]
        if not named and (own := _subfolder(root, names)):
            beside = [own.name + end for end in ("annot", "_labels", "_masks")]
            candidates += [(_subfolder(own, IMAGE_FOLDERS), _subfolder(own, MASK_FOLDERS))]
            candidates += [(own, _subfolder(root, beside) or _with_masks_inside(own))]
        if whole := [(a, b) for a, b in candidates if a and b]:
            found[split] = whole[0]
        elif split != "test" and (alone := [a for a, _ in candidates if a]):
            raise InputError(f"found no folder of masks for {alone[0]}: name it with --masks")
    if found:
        return found
    if images and masks:
        return {UNSPLIT: (images, masks)}
    if not masks and (mixed := _with_masks_inside(images or root)):
        return {UNSPLIT: (mixed, mixed)}
    raise InputError(
        f"found no images with masks in {root}: call their folders images/ and masks/, or name "
        "them with --images and --masks. Label Studio's brush files need its JSON export with them"
    )


def find_places(root: Path) -> list[Path]:
    """Returns `root` if it is a data set, labelled or not, or else the sets in its sub-folders."""
    if not root.is_dir():
        raise InputError(f"{root} is no folder")
    children = sorted(path for path in root.iterdir() if not _is_hidden(path.name))
    named = _subfolder(root, (*IMAGE_FOLDERS, *MASK_FOLDERS, *_SPLIT_FOLDERS))
    if named or any(path.suffix.lower() in IMAGE_SUFFIXES for path in children):
        return [root]
    if not (inner := [path for path in children if path.is_dir()]):
        raise InputError(f"{root} holds no images")
    return [place for path in inner for place in find_places(path)]


def has_masks(place: Path) -> bool:
    """Counts any folder beside the images as masks, so that masks are never read as images."""
    images = _subfolder(place, IMAGE_FOLDERS)
    beside = any(p.is_dir() and p != images and not _is_hidden(p.name) for p in place.iterdir())
    return beside or _with_masks_inside(images or place) is not None


def unlabelled_images(place: Path) -> list[Path]:
    folder = _subfolder(place, IMAGE_FOLDERS) or place
    if test := _subfolder(folder, SPLITS["test"]):
        log.info("leaving out %s, which is a test split", test)
    return list(_images_by_name(folder, test or folder).values())


def locate(root: Path, path: Path) -> Path:
    """Resolves a path that is relative to either the set's folder or the working directory."""
    for place in (root / path, path):
        if place.exists():
            return place
    raise InputError(f"{path} does not exist, here or in {root}")


def find_class_file(places: Iterable[Path]) -> Path | None:
    files = sorted(
        path
        for place in set(places)
        for path in place.iterdir()
        if path.suffix.lower() in (".txt", ".csv", ".tsv")
        and not path.name.startswith((".", "~"))
        and not NO_CLASS_FILES.match(path.name)
    )
    files = [path for path in files if re.search("class|label|colo", path.name, re.I)] or files
    if len({path.read_bytes() for path in files}) > 1:  # Roboflow repeats it in each split
        listed = ", ".join(map(str, files[:5]))
        raise InputError(f"choose the class file with --classes; it could be any of {listed}")
    return files[0] if files else None


def pair_up(images: Path, masks: Path) -> list[Pair]:
    frames, annotated = _images_by_name(images, masks), _images_by_name(masks, images)
    if images.resolve() == masks.resolve():
        annotated = {name: path for name, path in frames.items() if _is_named_as_mask(path)}
        frames = {name: path for name, path in frames.items() if name not in annotated}
        if not (frames and annotated):
            raise InputError(
                f"images and masks are both in {images}, so masks' names must end in one of "
                f"{', '.join(MASK_ENDINGS)}"
            )
    by_folded_name: dict[str, list[str]] = {}
    for name in annotated:
        by_folded_name.setdefault(folded(name), []).append(name)
    pairs = []
    for name, image in frames.items():
        wanted = [name + ending for ending in ("", *MASK_ENDINGS, image.suffix)]
        loosely = [
            found[0] for each in wanted if len(found := by_folded_name.get(folded(each), [])) == 1
        ]
        keys = [*wanted, *(key for key in loosely if key not in frames)]
        if (key := next((key for key in keys if key in annotated), None)) is None:
            raise InputError(f"{image} has no mask: there is no {masks / name}.png")
        pairs.append(Pair(name, image, annotated.pop(key)))
    if annotated:
        log.warning("%d masks have no image, such as %s", len(annotated), min(annotated.values()))
    return pairs


def split_by_folders(pairs: list[Pair]) -> dict[str, list[Pair]]:
    """Assigns an export's images to splits by the folder names in their paths."""
    splits = {name: split for split, names in SPLITS.items() for name in names}
    found: dict[str, list[Pair]] = {}
    for pair in sorted(pairs, key=lambda pair: natural_order(pair.name)):
        named = (
            splits.get(part.rstrip("0123456789")) for part in pair.name.lower().split("/")[:-1]
        )
        found.setdefault(next(filter(None, named), "train"), []).append(pair)
    return found


def split_by_lists(pairs: list[Pair], folder: Path) -> dict[str, list[Pair]]:
    """The splits that `train.txt`, `val.txt` and `test.txt` name. Other frames are left out."""
    by_name: dict[str, list[Pair]] = {}
    for pair in pairs:
        for name in {pair.name, pair.image.stem, f"{pair.image.parent.name}/{pair.image.stem}"}:
            by_name.setdefault(folded(name), []).append(pair)
    files = {p.stem.lower(): p for p in folder.glob("*") if p.suffix.lower() in (".txt", ".csv")}
    lists = {split: files[n] for split, names in SPLITS.items() for n in names if n in files}
    if not lists:
        raise InputError(f"{folder} holds no train.txt, val.txt or test.txt")
    split_of: dict[Pair, str] = {}
    for split, path in lists.items():
        for number, line in read_lines(path):
            where = f"{path}, line {number}"
            pair = _pair_for_line(line, by_name, where)
            if split_of.setdefault(pair, split) != split:
                raise InputError(f"{where}: {pair.name} is in {lists[split_of[pair]].name} too")
        if split not in split_of.values():
            raise InputError(f"{path} names no frame")
    ordered = sorted(split_of, key=lambda pair: natural_order(pair.name))
    return {split: [pair for pair in ordered if split_of[pair] == split] for split in lists}


def _pair_for_line(line: str, by_name: dict[str, list[Pair]], where: str) -> Pair:
    """Finds a split file's image. A line is a name or path, optionally followed by the mask's."""
    for cell in (line, re.split(r"[,;\t]", line)[0], line.split()[0]):
        path = Path(cell.strip("\"' ").replace("\\", "/"))
        parts = (path.with_suffix("") if path.suffix.lower() in IMAGE_SUFFIXES else path).parts
        for start in range(len(parts)):
            if matches := by_name.get(folded("/".join(parts[start:]))):
                if len(matches) > 1:
                    raise InputError(f"{where}: is it {matches[0].image} or {matches[1].image}?")
                return matches[0]
    raise InputError(f"{where}: the set has no image {line!r}")


def _images_by_name(folder: Path, excluded: Path) -> dict[str, Path]:
    """The images under `folder` by name, in natural order, except those under `excluded`."""
    found: dict[str, Path] = {}
    for path in sorted(walk(folder), key=lambda path: natural_order(str(path))):
        if not (folder in excluded.parents and excluded in path.parents):
            name = path.relative_to(folder).with_suffix("").as_posix()
            if found.setdefault(name, path) != path:
                raise InputError(f"{found[name]} and {path} have the same name: remove one")
    if not found:
        raise InputError(f"{folder} holds no images")
    return found


def walk(folder: Path, suffixes: Set[str] = IMAGE_SUFFIXES) -> Iterator[Path]:
    """Yields files with these suffixes at any depth. Follows symbolic links, except in cycles."""
    for place, folders, files in os.walk(folder, followlinks=True):
        above = {each.resolve() for each in (Path(place), *Path(place).parents)}
        folders[:] = [
            f for f in folders if not _is_hidden(f) and Path(place, f).resolve() not in above
        ]
        paths = (Path(place, name) for name in files if not _is_hidden(name))
        yield from (path for path in paths if path.suffix.lower() in suffixes)


def folded(name: str) -> str:
    """Normalises case and Unicode, so that names compare as on macOS and Windows."""
    return unicodedata.normalize("NFC", name).casefold()


def _is_named_as_mask(path: Path) -> bool:
    return path.suffix.lower() == ".png" and path.stem.lower().endswith(
        tuple(map(str.lower, MASK_ENDINGS))
    )


def _with_masks_inside(folder: Path) -> Path | None:
    """The folder, if masks lie beside their images in it, as Roboflow puts them."""
    paths = [path for path in folder.iterdir() if path.suffix.lower() in IMAGE_SUFFIXES]
    stems = {folded(path.stem) for path in paths}
    masks = (folded(path.stem) for path in paths if _is_named_as_mask(path))
    return folder if any(re.sub(r"[-_.][a-z]+$", "", stem) in stems for stem in masks) else None


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "__MACOSX"))


def _subfolder(folder: Path | None, names: Iterable[str]) -> Path | None:
    """The first of these sub-folders that holds pictures, in any letter case."""
    present = {p.name.lower(): p for p in folder.iterdir() if p.is_dir()} if folder else {}
    found = (present[name.lower()] for name in names if name.lower() in present)
    return next((each for each in found if any(walk(each))), None)
