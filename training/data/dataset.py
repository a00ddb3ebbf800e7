"""A folder of images and masks, as splits at the size that a network trains on."""

from __future__ import annotations

import logging
import math
import re
import unicodedata
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from sd_seg_ros.media.images import read_image
from sd_seg_ros.network.weights import MAX_CLASSES
from sd_seg_ros.segmentation import resize_frame, resize_map, working_size
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.files import read_lines
from sd_seg_ros.support.progress import track
from sd_seg_training.data.classes import VOID_NAMES, Classes, Entry
from sd_seg_training.data.formats import camvid, folders
from sd_seg_training.data.formats.class_file import might_be_a_title, read_class_file
from sd_seg_training.data.formats.drawings import UNMARKED, Drawing
from sd_seg_training.data.formats.exports import read_export
from sd_seg_training.data.formats.folders import UNSPLIT, Pair
from sd_seg_training.data.formats.masks import Mask
from sd_seg_training.data.frame_cache import FrameCache, Load, Loaded
from sd_seg_training.data.settling import settled
from sd_seg_training.data.split import VOID, Split

log = logging.getLogger(__name__)

LARGEST_SIZE = (360, 480)  # larger frames are scaled to this area
SET_ASIDE = 0.15  # of the frames, for a set that comes without `val`


class Dataset:
    """Finds whatever is not named. docs/your_data.md lists the layouts.

    A set that joins another takes that one's classes, `like`: by name if it has a class file, and
    else by id. It keeps all its frames for training. The split `all` is every frame of a set.
    """

    def __init__(
        self,
        root: Path,
        images: Path | None = None,
        masks: Path | None = None,
        classes: Path | None = None,
        splits: Path | None = None,
        like: Classes | None = None,
        unmarked: str | None = None,
        set_aside: bool = True,
        may_differ: bool = False,
    ) -> None:
        """`unmarked` names the class of the pixels that have none. Else they are void.

        With `may_differ`, a set that has other classes than `like` keeps its own.
        """
        self.root, self._like, self._unmarked = root, like, unmarked
        self._drawings: dict[Path, Drawing] = {}
        try:
            found = folders.find_folders(root, images, masks)
            self.pairs = {split: folders.pair_up(*both) for split, both in found.items()}
        except InputError:
            if masks or not (root.is_dir() and (drawings := read_export(root))):
                raise
            own = self._take_drawings(drawings)
        else:
            own = self._classes_of_masks([folder for _, folder in found.values()], classes)
        own = own.including(unmarked) if unmarked else own
        self.classes = own
        if like and own is not like and (like.has_all(own) or not may_differ):
            self.classes = own.renumbered(like)
        self._everything = everything = [pair for pairs in self.pairs.values() for pair in pairs]
        if splits is not None:
            self.pairs = folders.split_by_lists(everything, folders.locate(root, splits))
        if UNSPLIT in self.pairs:
            self.pairs = {"train": everything}
        if "train" in self.pairs and "val" not in self.pairs and like is None and set_aside:
            self._set_aside()

    @property
    def is_camvid(self) -> bool:
        """By its layout and classes, and its films' names."""
        named = re.match("0001TP|0006R0|0016E5|Seq05VD", self._everything[0].image.name)
        return bool(named) and self.classes.names == camvid.ELEVEN.names

    def stream(self, split: str) -> Split:
        """Its frames stay in their files, and are read as they are asked for."""
        pairs, read = self.pairs_of(split), lru_cache(1)(self._read)

        def load(part: int, pair: Pair) -> Tensor:
            return torch.from_numpy(read(pair)[part])

        images, labels = (Loaded([partial(load, part, each) for each in pairs]) for part in (0, 1))
        return Split(images, labels, self.classes.names, self.classes.colours)

    def load(self, split: str) -> Split:
        images, labels = zip(*self.shelved(split, FrameCache()), strict=True)
        return Split(Loaded(images), Loaded(labels), self.classes.names, self.classes.colours)

    def shelved(self, split: str, frame_cache: FrameCache) -> list[tuple[Load, Load]]:
        """Reads every frame and its labels, and so checks them."""
        pairs = self.pairs_of(split)
        frames = map(self._read, track(pairs, f"checking {split}", len(pairs)))
        loads = [(frame_cache.put(image), frame_cache.put(labels)) for image, labels in frames]
        if all((labels() == VOID).all() for _, labels in loads):
            raise InputError(f"no mask of {split} has a labelled pixel; see {pairs[0].mask}")
        return loads

    def labels_of(self, pair: Pair, image: np.ndarray) -> np.ndarray:
        """At the image's own size."""
        names = [name.lower() for name in self.classes.names]
        if drawing := self._drawings.get(pair.image):
            meant = {shape.name: _class_name(shape.name) for shape in drawing.shapes}
            meant[UNMARKED] = self._unmarked or UNMARKED
            known = {k: names.index(v.lower()) for k, v in meant.items() if v.lower() in names}
            return drawing.labels(image.shape[:2], known)
        labels = Mask.read(pair.mask).labels_for(pair.image, image, self.classes)
        if self._unmarked:
            labels[labels == VOID] = names.index(self._unmarked.lower())
        return labels

    def pairs_of(self, split: str) -> list[Pair]:
        if split == UNSPLIT:
            return self._everything
        if split not in self.pairs:
            raise InputError(f"{self.root} has no split {split!r}, only {', '.join(self.pairs)}")
        return self.pairs[split]

    def _set_aside(self) -> None:
        """One stretch, since frames picked at random would have near copies in `train`."""
        pairs = self.pairs["train"]
        if len(pairs) < 2:
            raise InputError(f"{pairs[0].image} is the only frame; a set needs at least 2")
        count = math.ceil(SET_ASIDE * len(pairs))
        self.pairs |= {"train": pairs[:-count], "val": pairs[-count:]}
        log.info(
            "there is no validation split, so the last %d of %d frames are set aside as val, "
            "from %s on",
            *(count, len(pairs), pairs[-count].image.name),
        )

    def _read(self, pair: Pair) -> tuple[np.ndarray, np.ndarray]:
        labels = self.labels_of(pair, image := read_image(pair.image))
        height, width = image.shape[:2]
        if height * width > math.prod(LARGEST_SIZE):
            size = working_size((height, width), LARGEST_SIZE)
            image, labels = resize_frame(image, size), resize_map(labels, size)
        return image, labels

    def _take_drawings(self, drawings: list[Drawing]) -> Classes:
        self._drawings = {each.image: each for each in drawings if each.shapes or self._unmarked}
        pairs = [
            Pair(path.relative_to(self.root).with_suffix("").as_posix(), path, drawing.source)
            for path, drawing in self._drawings.items()
        ]
        self.pairs = folders.split_by_folders(pairs)
        names = [name for d in drawings for s in d.shapes if (name := _class_name(s.name))]
        names += [self._unmarked] if self._unmarked else []
        distinct = sorted({name.lower(): name for name in reversed(names)}.items())
        if not self._unmarked:
            log.info("what has no mark is void. If it is a class, name that with --unmarked")
        entries = [Entry(index, name, None) for index, (_, name) in enumerate(distinct)]
        return Classes.of(entries, f"the export in {self.root}")

    def _classes_of_masks(self, mask_folders: list[Path], named: Path | None) -> Classes:
        if named:
            file: Path | None = folders.locate(self.root, named)
        else:
            file = folders.find_class_file([self.root]) or folders.find_class_file(mask_folders)
        everything = [pair for pairs in self.pairs.values() for pair in pairs]
        if file is None:
            is_camvid = mask_folders[0].name.endswith("annot")
            return self._like or (camvid.ELEVEN if is_camvid else _numbered(everything))
        entries = _with_cvats_background(read_class_file(file), file, self._unmarked)
        if grouped := camvid.grouped(entries, str(file)):
            log.info("%s has CamVid's 32 classes: they are grouped into the usual 11", file)
            return grouped
        classes, in_doubt = Classes.of(entries, str(file)), might_be_a_title(entries)
        if self._like and len(classes.names) > 2 and not in_doubt:  # it may lack any class
            return classes
        seen = [pair for split, pairs in self.pairs.items() if split != "test" for pair in pairs]
        return settled(classes, [pair.mask for pair in seen or everything], in_doubt)


def load_split(root: Path, split: str) -> Split:
    return Dataset(root).load(split)


def _class_name(label: str) -> str:
    """macOS writes an accent as a character of its own."""
    return unicodedata.normalize("NFC", " ".join(label.split()))


def _with_cvats_background(entries: list[Entry], file: Path, unmarked: str | None) -> list[Entry]:
    """CVAT paints all that nobody marked black, and lists that as a class."""
    lines = [line for _, line in read_lines(file)]
    if not any(re.match(r'"?background *: *0\W+0\W+0"?:', line) for line in lines):
        return entries
    others = [entry for entry in entries if entry.name.lower() not in ("background", *VOID_NAMES)]
    if len(others) < 2 and not unmarked:
        log.warning("`background` in %s stays a class, since there is only one other", file)
        return entries
    if not unmarked:
        log.warning("`background` in %s is void. To make it a class: --unmarked background", file)
    name = unmarked if unmarked and unmarked not in [each.name for each in others] else "void"
    return [each._replace(name=name) if each.name == "background" else each for each in entries]


def _numbered(pairs: list[Pair]) -> Classes:
    """A class for each id that occurs, in a palette's colour if there is one."""
    entries: dict[int, Entry] = {}
    for pair in track(pairs, "finding the classes", len(pairs)):
        mask = Mask.read(pair.mask)
        if (ids := mask.ids()) is None:
            raise InputError(f"{pair.mask} is a colour mask: name its class file with --classes")
        for value, id_ in ids.items():
            colour = mask.colours[value] if mask.kind == "palette" else None
            if (
                id_ != VOID
                and entries.setdefault(id_, Entry(id_, f"class {id_}", colour))[2] != colour
            ):
                raise InputError(
                    f"{pair.mask} has another palette than the masks before it: give the "
                    "classes' colours in a class file"
                )
        if len(entries) > MAX_CLASSES:
            raise InputError(f"{pair.mask} has too many different values for a mask")
    source = f"the masks beside {pairs[0].mask}, with {VOID} as unlabelled and no class file,"
    classes = Classes.of([entries[id_] for id_ in sorted(entries)], source)
    log.warning("there is no class file, so the classes are called after their ids")
    return classes
