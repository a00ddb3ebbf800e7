"""The same marks, as each labelling tool exports them."""

import json

import numpy as np
import pytest
from pycocotools import mask as coco_mask

from sd_seg_ros import InputError
from sd_seg_ros.media.images import write_image
from sd_seg_training.data import VOID, Dataset

HEIGHT, WIDTH = 40, 60
BOXES = {"grass": (5, 4, 25, 20), "old path": (30, 22, 55, 36)}  # left, top, right, bottom
FRAMES = ("a", "b")


def covered(name):
    (left, top, right, bottom), mask = BOXES[name], np.zeros((HEIGHT, WIDTH), np.uint8)
    mask[top:bottom, left:right] = 1
    return mask


def corners(name):
    left, top, right, bottom = BOXES[name]
    return [[left, top], [right, top], [right, bottom], [left, bottom]]


def coco(root, packed=True):
    rle = coco_mask.encode(np.asfortranarray(covered("old path")))
    runs = np.diff(np.flatnonzero(np.diff(covered("old path").T.ravel(), prepend=1, append=1)))
    rle["counts"] = rle["counts"].decode() if packed else runs.tolist()
    outlines = {7: [np.ravel(corners("grass")).tolist()], 3: rle}
    values = {
        "categories": [
            {"id": 0, "name": "all"},
            {"id": 3, "name": "old path"},
            {"id": 7, "name": "grass"},
        ],
        "images": [
            {"id": n, "file_name": f"{n}.png", "height": HEIGHT, "width": WIDTH} for n in FRAMES
        ],
        "annotations": [
            {"image_id": n, "category_id": k, "segmentation": v}
            for n in FRAMES
            for k, v in outlines.items()
        ],
    }
    (root / "annotations").mkdir()
    (root / "annotations/instances.json").write_text(json.dumps(values), "utf-8-sig")


def coco_unpacked(root):
    coco(root, packed=False)


def labelme(root):
    shapes = [
        {"label": "grass", "points": corners("grass"), "shape_type": "polygon"},
        {"label": "old path", "points": corners("old path")[::-2], "shape_type": "rectangle"},
    ]
    for name in FRAMES:
        values = {"shapes": shapes, "imagePath": f"..\\\\images\\{name}.png", "imageHeight": HEIGHT}
        (root / f"{name}.json").write_text(json.dumps(values | {"imageWidth": WIDTH}))


def cvat(root):
    points = ";".join(f"{x}.00,{y}.00" for x, y in corners("grass"))
    shapes = f'<polygon label="grass" points="{points}" z_order="0"/><tag label="sunny"/>'
    shapes += '<mask label="old path" rle="1, 349" left="30" top="22" width="25" height="14"/>'
    images = "".join(
        f'<image name="{n}.png" width="60" height="40">{shapes}</image>' for n in FRAMES
    )
    (root / "annotations.xml").write_text(
        f"<annotations><version>1.1</version>{images}</annotations>"
    )


def cvat_masks(root):
    (root / "labelmap.txt").write_text("background:0,0,0::\ngrass:0,9,0::\nold path:9,0,0::\n")
    for name in FRAMES:
        colours = 9 * np.dstack([covered("old path"), covered("grass"), 0 * covered("grass")])
        write_image(root / f"SegmentationClass/{name}.png", colours)


def label_studio(root):
    tasks = [
        {"id": n, "data": {"image": f"/data/upload/1/0a1b2c3d-{x}.png"}}
        for n, x in enumerate(FRAMES)
    ]
    (root / "project.json").write_text(json.dumps(tasks))
    for task in (0, 1):
        write_image(
            root / f"masks/task-{task}-annotation-2-by-1-tag-grass-0.png", 255 - covered("grass")
        )
        for name in BOXES:
            write_image(
                root / f"masks/task-{task}-annotation-5-by-1-tag-{name}-0.png", 255 * covered(name)
            )


def yolo(root):
    (root / "data.yaml").write_text("names: [old path, grass]")
    (root / "labels").mkdir()
    lines = [
        " ".join(map(str, [n, *np.divide(corners(name), (WIDTH, HEIGHT)).ravel()]))
        for n, name in enumerate(["old path", "grass"])
    ]
    for name in FRAMES:
        (root / f"labels/{name}.txt").write_text("\r\n".join(lines))


@pytest.fixture
def root(tmp_path):
    for name in FRAMES:
        write_image(tmp_path / f"images/{name}.png", np.zeros((HEIGHT, WIDTH, 3), np.uint8))
    return tmp_path


@pytest.mark.parametrize("unmarked", [None, "rest"])
@pytest.mark.parametrize(
    "export", [coco, coco_unpacked, labelme, cvat, cvat_masks, label_studio, yolo]
)
def test_an_export_loads_as_it_is(root, export, unmarked):
    export(root)
    split = Dataset(root, unmarked=unmarked).load("val")
    labels = split.labels[0].numpy()
    assert set(split.classes) == {*BOXES, *filter(None, [unmarked])}
    assert labels[0, 0] == (split.classes.index(unmarked) if unmarked else VOID)
    for name in BOXES:
        found, wanted = labels == split.classes.index(name), covered(name) > 0
        assert (found & wanted).sum() / (found | wanted).sum() > 0.88


@pytest.mark.parametrize(
    ("export", "file", "old", "new", "cause"),
    [
        (
            coco,
            "annotations/instances.json",
            '"b.png"',
            '"c.png"',
            "c.png, which is not in the set",
        ),
        (coco, "annotations/instances.json", "}]}", "", "cannot read .*instances.json"),
        (labelme, "b.json", '"imageWidth": 60', '"imageWidth": 90', "is 60x40, but it was 90x40"),
        (cvat, "annotations.xml", "349", "300", "does not fill its box"),
        (cvat, "annotations.xml", "<version>", "<track/><version>", "CVAT for images"),
        (yolo, "labels/b.txt", "0 0.5", "0 0.5 0.5 0.1 0.1\n0 0.5", "line 1: .* Boxes do not"),
        (label_studio, "project.json", '"id"', '"key"', "has no mask"),
    ],
)
def test_a_faulty_export_is_named(root, export, file, old, new, cause):
    export(root)
    (root / file).write_text((root / file).read_text().replace(old, new))
    with pytest.raises(InputError, match=cause):
        Dataset(root).load("val")
