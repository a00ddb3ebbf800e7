"""The same marks, as each labelling tool exports them."""

import base64
import json

import numpy as np
import pytest
from PIL import Image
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
    shapes += '<polyline label="lane" points="0,0;59,39"/><cuboid label="crate"/>'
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


def packed_brush(mask):
    """Label Studio's packing of RGBA: the first pixel value by value, and then a run for each."""
    alpha = 255 * mask.ravel().astype(int)
    bits = f"{4 * mask.size:032b}" + "00111" + "0010" + "0011" + "0111" + "1111"
    bits += "0" + "00" + "011" + 4 * f"{alpha[0]:08b}"
    bits += "".join(f"1010011{value:08b}" for value in alpha[1:-WIDTH])
    bits += f"010{4 * WIDTH - 1:08b}{0:08b}"  # the empty last row, in a run that lacks its flag
    return np.packbits(np.array(list(bits), np.uint8)).tolist()


def regions():
    size = {"original_width": WIDTH, "original_height": HEIGHT}
    percent = (100 * np.divide(corners("grass"), (WIDTH, HEIGHT))).tolist()
    return [
        size | {"points": percent, "polygonlabels": ["grass"]},
        size | {"rle": packed_brush(covered("old path")), "brushlabels": ["old path"]},
        size | {"x": 0, "y": 0, "width": 90, "height": 90, "rectanglelabels": ["a box"]},
    ]


def label_studio_json(root):
    """With an older annotation, a skipped one and a prediction, none of which counts."""
    result = [{"id": n, "value": each} for n, each in enumerate(regions())]
    wrong = [{"value": {"points": [[0, 0], [99, 0], [0, 99]], "polygonlabels": ["wrong"]}}]
    annotations = [
        {"id": 2, "result": result},
        {"id": 1, "result": wrong},
        {"id": 3, "result": wrong, "was_cancelled": True},
    ]
    tasks = [
        {
            "data": {"note": "dry", "photo": f"/data/local-files/?d=my%20site/{name}.png"},
            "annotations": annotations,
            "predictions": [{"result": wrong}],
        }
        for name in FRAMES
    ]
    unfinished = {"data": {"photo": "absent.png"}, "annotations": []}
    (root / "project.json").write_text(json.dumps([*tasks, unfinished]))


def label_studio_mixed(root):
    """Brushes as files, and polygons in the JSON, with their labels in a tag of their own."""
    outline = {"points": regions()[0]["points"]}
    result = [{"id": "r", "value": each} for each in (outline, outline | {"labels": ["grass"]})]
    tasks = []
    for task, name in enumerate(FRAMES):
        file = root / f"task-{task}-annotation-4-by-1-tag-old path-0.png"
        write_image(file, 255 * covered("old path"))
        data = {"image": f"https://example.org/{name}.png?signature=a.jpg"}
        tasks.append({"id": task, "data": data, "annotations": [{"id": 4, "result": result}]})
    (root / "project.json").write_text(json.dumps(tasks))


def label_studio_min(root):
    rows = [{"image": f"/data/upload/1/0a1b2c3d-{x}.png", "tag": regions()} for x in FRAMES]
    (root / "project.json").write_text(json.dumps(rows))


def yolo(root):
    (root / "data.yaml").write_text("names: [old path, grass]")
    (root / "labels").mkdir()
    lines = [
        " ".join(map(str, [n, *np.divide(corners(name), (WIDTH, HEIGHT)).ravel()]))
        for n, name in enumerate(["old path", "grass"])
    ]
    for name in (*FRAMES, "deleted"):
        (root / f"labels/{name}.txt").write_text("\r\n".join([*lines, "1 0.1 0.1 0.2 0.2"]))


@pytest.fixture
def root(tmp_path):
    for name in FRAMES:
        write_image(tmp_path / f"images/{name}.png", np.zeros((HEIGHT, WIDTH, 3), np.uint8))
    return tmp_path


@pytest.mark.parametrize("unmarked", [None, "rest"])
@pytest.mark.parametrize(
    "export",
    [
        *(coco, coco_unpacked, labelme, cvat, cvat_masks, yolo),
        *(label_studio, label_studio_json, label_studio_mixed, label_studio_min),
    ],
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
        (labelme, "b.json", "[5, 4]", "[5, Infinity]", "a point is not a number"),
        (cvat, "annotations.xml", "349", "300", "does not fill its box"),
        (cvat, "annotations.xml", "<version>", "<track/><version>", "CVAT for images"),
        (yolo, "labels/b.txt", "0 0.5", "0 30", "line 1: .* from 0 to 1"),
        (yolo, "labels/b.txt", "0 0.5", "2 0.5", "line 1: no class has the number 2"),
        (yolo, "data.yaml", "names", "kpt_shape: [3, 2]\nnames", "describes keypoints"),
        (coco, "annotations/instances.json", "segmentation", "bbox", "has only 4 boxes"),
        (label_studio_min, "project.json", "0a1b2c3d-b", "ffffffff-a", "marks both"),
        (label_studio, "project.json", '"id"', '"key"', "has no mask"),
    ],
)
def test_a_faulty_export_is_named(root, export, file, old, new, cause):
    export(root)
    (root / file).write_text((root / file).read_text().replace(old, new))
    with pytest.raises(InputError, match=cause):
        Dataset(root).load("val")


# A small shape that is listed first, and a large one around it
NESTED = {"thing": corners("grass"), "road": [[0, 0], [WIDTH, 0], [WIDTH, 30], [0, 30]]}


def write_labelme(path, shapes, **values):
    listed = [{"label": name, "points": points} for name, points in shapes.items()]
    path.write_text(json.dumps({"shapes": listed, "imagePath": f"{path.stem}.png"} | values))


def write_coco(root, shapes, file="a.png", size=(HEIGHT, WIDTH), **values):
    values |= {
        "categories": [{"id": name, "name": name} for name in shapes],
        "images": [{"id": 1, "file_name": file, "height": size[0], "width": size[1]}],
        "annotations": [
            {"image_id": 1, "category_id": name, "segmentation": [np.ravel(points).tolist()]}
            for name, points in shapes.items()
        ],
    }
    (root / "result.json").write_text(json.dumps(values))


def names_in(root, frame=0, **options):
    """Each pixel's class name."""
    split = Dataset(root, set_aside=False, **options).load("train")
    return np.array([*split.classes, *["void"] * 255])[split.labels[frame].numpy()]


@pytest.mark.parametrize("tool", ["coco", "yolo", "label_studio", "labelme"])
def test_shapes_overlap_as_in_their_tool(root, tool, caplog):
    relative = {name: np.divide(points, (WIDTH, HEIGHT)) for name, points in NESTED.items()}
    if tool == "coco":
        write_coco(root, NESTED)
    elif tool == "yolo":
        (root / "classes.txt").write_text("thing\nroad")
        (root / "labels").mkdir()
        lines = (" ".join(map(str, [n, *xy.ravel()])) for n, xy in enumerate(relative.values()))
        (root / "labels/a.txt").write_text("\n".join(lines))
    elif tool == "label_studio":
        tag = [{"points": (100 * xy).tolist(), "polygonlabels": [k]} for k, xy in relative.items()]
        (root / "project.json").write_text(json.dumps([{"image": "a.png", "tag": tag}]))
    else:
        write_labelme(root / "a.json", NESTED)
    names, in_order = names_in(root), tool == "labelme"
    assert [names[10, 10], names[10, 40]] == ["road" if in_order else "thing", "road"]
    assert ("no pixel of thing is left" in caplog.text) == in_order


def test_labelmes_background_is_unmarked_and_its_ignored_shapes_stay_void(root):
    shapes = {"road": NESTED["road"], "_background_": corners("grass")}
    write_labelme(root / "a.json", shapes | {"__ignore__": corners("old path")})
    names = names_in(root, unmarked="rest")
    assert [names[2, 2], names[10, 10], names[25, 40]] == ["road", "rest", "void"]


def test_an_export_of_nothing_but_dots_is_a_set_of_marks(root):
    shapes = '<points label="grass" points="9,9;49,9"/><polyline label="path" points="0,30;59,30"/>'
    image = f'<image name="a" width="60" height="40">{shapes}</image>'
    (root / "annotations.xml").write_text(f"<annotations>{image}</annotations>")
    names = names_in(root)
    assert [names[9, 9], names[9, 30], names[30, 30]] == ["grass", "void", "path"]


@pytest.mark.parametrize(
    ("stale_name", "embedded", "meant"),
    [("b.png", None, 0), ("gone.png", None, 0), ("b.png", "a", 0), ("b.png", "b", 1)],
)
def test_a_renamed_labelme_file_marks_the_picture_that_was_drawn_on(
    root, stale_name, embedded, meant
):
    write_image(root / "images/b.png", np.ones((HEIGHT, WIDTH, 3), np.uint8))
    data = embedded and base64.b64encode((root / f"images/{embedded}.png").read_bytes()).decode()
    shapes = {name: corners(name) for name in BOXES}
    write_labelme(root / "a.json", shapes, imagePath=stale_name, imageData=data)
    (image,) = Dataset(root, set_aside=False).load("train").images
    assert (image == meant).all()


@pytest.mark.parametrize("drawn_on", ["upright", "stored", "upright in Label Studio", "overhang"])
def test_marks_follow_a_photos_orientation(tmp_path, drawn_on):
    """The stored pixels are 60x40, and the tag turns them clockwise."""
    photo = Image.fromarray(np.dstack([255 * covered("grass")] * 3))
    (exif := photo.getexif())[0x0112] = 6
    photo.save(tmp_path / "my photo (1).jpg", exif=exif)
    turned = [[HEIGHT - y, x] for x, y in corners("grass")]
    low = WIDTH if drawn_on == "overhang" else 5
    write_coco(
        tmp_path,
        {
            "white": corners("grass") if drawn_on == "stored" else turned,
            "black": [[0, 0], [3, 0], [3, low], [0, low]],
        },
        "images/0a1b2c3d-my_photo_1.jpg",
        (WIDTH, HEIGHT) if drawn_on == "upright" else (HEIGHT, WIDTH),
        info={"contributor": "Label Studio" if "Studio" in drawn_on else ""},
    )
    assert ((names_in(tmp_path) == "white") == np.rot90(covered("grass"), -1)).all()


def test_names_and_numbers_as_other_programs_write_them(root):
    write_labelme(root / "a.json", {"all\u00e9e": corners("grass"), "lawn": corners("old path")})
    shapes = {"alle\u0301e ": corners("grass"), None: NESTED["road"]}
    write_labelme(root / "b.json", shapes, imageHeight="40", imageWidth=60.0)
    names = names_in(root, 1)
    assert [names[10, 10], names[2, 2]] == ["all\u00e9e", "void"]
