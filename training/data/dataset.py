"""A folder of images and masks, as splits at the size that a network trains on."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import torch
from torch import Tensor

from sd_seg_ros.errors import InputError
from sd_seg_ros.media.images import read_image
from sd_seg_ros.network.weights import MAX_CLASSES
from sd_seg_ros.progress import track
from sd_seg_ros.segmentation import resize_frame, working_size
from sd_seg_training.data import camvid, folders
from sd_seg_training.data.class_file import might_be_a_title, read_class_file
from sd_seg_training.data.classes import Classes, Entry
from sd_seg_training.data.folders import UNSPLIT, Pair
from sd_seg_training.data.masks import Mask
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
    ) -> None:
        self.root = root
        found = folders.find_folders(root, images, masks)
        self.pairs = {split: folders.pair_up(*both) for split, both in found.items()}
        mask_folders = [folder for _, folder in found.values()]
        if classes is None:
            class_file = folders.find_class_file([root]) or folders.find_class_file(mask_folders)
        else:
            class_file = folders.locate(root, classes)
        everything = [pair for pairs in self.pairs.values() for pair in pairs]
        self._everything = everything
        if like is not None and class_file is None:
            self.classes = like
        else:
            seen = [p for split in found if split != "test" for p in self.pairs[split]]
            pairs = seen if seen and class_file else everything
            own = _classes(class_file, mask_folders[0], pairs, is_partial=like is not None)
            self.classes = own.renumbered(like) if like else own
        if splits is not None:
            self.pairs = folders.split_by_lists(everything, folders.locate(root, splits))
        if UNSPLIT in self.pairs:
            self.pairs = {"train": everything}
        if "train" in self.pairs and "val" not in self.pairs and like is None:
            self._set_aside()

    def stream(self, split: str) -> Split:
        """Its frames stay on disk, and are read as they are asked for."""
        pairs = self.pairs_of(split)
        read = lru_cache(1)(lambda index: self._read(pairs[index]))
        images = _OnDisk(len(pairs), lambda index: read(index)[0])
        labels = _OnDisk(len(pairs), lambda index: read(index)[1])
        return Split(images, labels, self.classes.names, self.classes.colours)

    def load(self, split: str) -> Split:
        """Reads every frame into memory, and so checks it."""
        pairs = self.pairs_of(split)
        frames = [self._read(pair) for pair in track(pairs, f"checking {split}", len(pairs))]
        images, labels = zip(*frames, strict=True)
        if all((each == VOID).all() for each in labels):
            raise InputError(f"no mask of {split} has a labelled pixel; see {pairs[0].mask}")
        return Split(images, labels, self.classes.names, self.classes.colours)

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

    def _read(self, pair: Pair) -> tuple[Tensor, Tensor]:
        image = read_image(pair.image)
        labels = Mask.read(pair.mask).labels_for(pair.image, image, self.classes)
        height, width = image.shape[:2]
        if height * width > math.prod(LARGEST_SIZE):
            size = working_size((height, width), LARGEST_SIZE)
            image = resize_frame(image, size)
            labels = cv2.resize(labels, size[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        return torch.from_numpy(image), torch.from_numpy(labels)


def load_split(root: Path, split: str) -> Split:
    return Dataset(root).load(split)


class _OnDisk(Sequence[Tensor]):
    def __init__(self, count: int, read: Callable[[int], Tensor]) -> None:
        self._count, self._read = count, read

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        return self._read(int(index))


def _classes(
    class_file: Path | None, mask_folder: Path, pairs: list[Pair], is_partial: bool
) -> Classes:
    if class_file is None:
        return camvid.ELEVEN if mask_folder.name.endswith("annot") else _numbered(pairs)
    entries = read_class_file(class_file)
    if grouped := camvid.grouped(entries, str(class_file)):
        log.info("%s has CamVid's 32 classes: they are grouped into the usual 11", class_file)
        return grouped
    classes, in_doubt = Classes.of(entries, str(class_file)), might_be_a_title(entries)
    if is_partial and len(classes.names) > 2 and not in_doubt:  # it may lack any class
        return classes
    return settled(classes, [pair.mask for pair in pairs], in_doubt)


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
