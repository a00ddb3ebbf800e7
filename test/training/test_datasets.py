"""The sets that users bring, and their class files as editors and spreadsheets save them."""

import contextlib
import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from sd_seg_ros import InputError
from sd_seg_ros.media.images import write_image
from sd_seg_training.data import VOID, Dataset, load_split
from sd_seg_training.data.classes import Classes, Entry
from sd_seg_training.data.formats.camvid import ORIGINAL
from sd_seg_training.data.formats.class_file import read_class_file

NAMES, COLOURS = ("lawn", "tall grass", "zone 2"), ((0, 200, 0), (90, 90, 0), (255, 255, 255))
CVAT = (
    "# label:color_rgb:parts:actions\nlawn:0,200,0::\ntall grass:90,90,0::\nzone 2:255,255,255::\n"
)
CSV = "name,r,g,b\nlawn,0,200,0\ntall grass,90, 90, 0\nzone 2,255,255,255\n"
IDS = np.repeat([[0, 1, 2, 1]], 6, 0).repeat(2, 1).astype(np.uint8)
PAINTED = np.array(COLOURS, np.uint8)[IDS]


def palette(indices, colours):
    image = Image.fromarray(indices).convert("P")
    image.putpalette(np.ravel(colours).tolist())
    return image


def make_set(root, mask=PAINTED, classes=CVAT, images="images/{}.jpg", masks="masks/{}.png"):
    for name in ("2", "10", "1"):
        write_image(
            root / images.format(name), np.full((*np.shape(mask)[:2], 3), int(name), np.uint8)
        )
        (path := root / masks.format(name)).parent.mkdir(parents=True, exist_ok=True)
        (mask if isinstance(mask, Image.Image) else Image.fromarray(mask)).save(path)
    if classes:
        (root / "classes.txt").write_text(classes)
    return root


@pytest.mark.parametrize(
    "text",
    [
        CVAT,
        CSV,
        "0 lawn 0 200 0\n1 tall grass 90 90 0\n2 zone 2 255 255 255",
        "0 200 0\tlawn\n90 90 0\ttall grass\n255 255 255\tzone 2\n",
        "\ufeff" + CVAT.replace("\n", " \r\n"),
        CSV.replace("\n", "\r"),
        "sep=;\n" + CVAT.replace(",", ";"),
        '"lawn:0","200","0::"\n"tall grass:90","90","0::"\n"zone 2:255","255","255::"',
        CSV.replace(",", ";").replace("name;r;g;b", "Name;R;G;B"),
        CSV.replace(",", "\t"),
        CSV.partition("\n")[2],
        "Our classes,,,\n,,,\n" + CSV.replace("\n", ",\n") + ",,,\n\n",
        'Label;Colour\nlawn;#00C800\ntall grass;5a5a00\nzone 2;"(255, 255, 255)"',
        "color,name\n#00C800,lawn\n5a5a00,tall grass\n#FFFFFF,zone 2",
        "#00C800 lawn\n#5a5a00 tall grass\n#FFFFFF zone 2",
        "lawn #00c800\ntall grass,#5A5A00\nzone 2: #FFFFFF",
        "# Our garden\n" + CVAT.replace("tall", "# plants\ntall"),
        '"B","G","R","Class name","note"\n0.0,200.0,0.0,"lawn","a, b"\n'
        "0,90,90,tall\xa0grass\n255,255,255,zone 2,",
    ],
)
def test_a_class_file_reads_the_same_however_it_was_saved(tmp_path, text):
    (tmp_path / "classes").write_bytes(text.encode())
    assert read_class_file(tmp_path / "classes") == list(map(Entry, range(3), NAMES, COLOURS))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (CSV.encode("utf-16"), "save it as UTF-8"),
        (CSV.replace("200", "300").encode(), "line 2: g must be a whole number up to 255"),
        (CSV.replace("90, 90, 0", "90").encode(), "line 3: g must be"),
        (CSV.replace("90, 90, 0", "0,200,0").encode(), r"line 3: line 2 has the colour \(0, 200"),
        ((CVAT + "Lawn:1,2,3::").encode(), "line 5: line 2 has the name lawn"),
        ((CVAT + "path").encode(), "line 5: it has name, and the lines before it name r g b"),
        (b"lawn 1\npath 0", "If that is its id, put it first"),
        (b"lawn,0,200\npath,1,2", "line 1: cannot read"),
        (b"lawn,0,200,0,7\npath,1,2,3,8", "line 1: cannot read"),
        (b"1. lawn\n2. path", "If that is its id"),
        (b"lawn (1)\npath (0)", "If that is its id"),
        (b"sky\n#1 road\ngrass", "line 2: is '#1 road' a comment or a class"),
        (b"#1 road\nsky\ngrass", "line 1: is '#1 road' a comment or a class"),
        (b"name,code\nlawn,1\npath,0", "does the column 'code' hold the masks' ids"),
        (b"#,name\n1,lawn\n2,path", "does the column '#' hold the masks' ids"),
        (b"name,id,trainId\nlawn,7,0\npath,8,1", "two columns give the id"),
    ],
)
def test_a_class_file_that_is_in_doubt_is_refused(tmp_path, data, cause):
    (tmp_path / "classes").write_bytes(data)
    with pytest.raises(InputError, match=cause):
        read_class_file(tmp_path / "classes")


@given(st.integers(2, 255))
def test_classes_without_colours_get_distinct_ones(count):
    colours = Classes.of([Entry(n, str(n), None) for n in range(count)], "").colours
    assert len({*colours, (0, 0, 0)}) == count + 1


@pytest.mark.parametrize(
    "mask",
    [
        PAINTED,
        np.dstack([PAINTED, np.full_like(IDS, 255)]),
        IDS,
        IDS.astype(np.uint16),
        np.dstack([IDS] * 3),
        palette(IDS, COLOURS),
        palette(2 - IDS, COLOURS[::-1]),  # reordered by an editor
        palette(IDS, [(0, 0, 0), (128, 0, 0), (0, 128, 0)]),  # some tool's own colours
    ],
)
def test_every_kind_of_mask_gives_the_same_labels(tmp_path, mask):
    split = load_split(make_set(tmp_path, mask), "train")
    assert (split.classes, split.colours) == (NAMES, COLOURS)
    assert (split.labels[0].numpy() == IDS).all()


def test_white_is_a_class_in_a_black_and_white_mask_only_if_a_class_file_has_two(tmp_path):
    mask = np.where(IDS == 1, 255, 0).astype(np.uint8)
    with pytest.raises(InputError, match="255 as unlabelled and no class file, has 1 classes"):
        load_split(make_set(tmp_path, mask, None), "train")
    for classes in ("wall:0,0,0::\nfloor:255,255,255::", "wall\nfloor"):
        split = load_split(make_set(tmp_path, mask, classes), "train")
        assert (split.labels[0].numpy() == (IDS == 1)).all()


def test_a_class_with_no_pixels_beside_a_value_taken_for_void_is_an_error(tmp_path):
    mask, classes = np.where(IDS == 2, 255, IDS).astype(np.uint8), "0 wall\n1 floor\n2 door\n"
    with pytest.raises(InputError, match=r"no mask shows door, .* the value 255 in .*1.png"):
        Dataset(make_set(tmp_path, mask, classes))
    split = load_split(make_set(tmp_path, mask, classes + "255 void"), "train")
    assert (split.labels[0].numpy() == mask).all()


@pytest.mark.parametrize(
    "title", ["Classes", "class names:", "__ignore__", "Garden", "our labels 2"]
)
def test_a_title_never_shifts_the_classes(tmp_path, title):
    make_set(tmp_path, IDS, "\n".join([title, *NAMES]))
    if title in ("Garden", "our labels 2"):
        with pytest.raises(InputError, match="a title or a class"):
            Dataset(tmp_path)
        assert Dataset(make_set(tmp_path, IDS, f"{title}\na\nb")).classes.names == (title, "a", "b")
    else:
        assert Dataset(tmp_path).classes.names == NAMES


FORMS = [  # a heading, and a line
    *(("", line) for line in ("{i} {n}", "{i},{n}", "{i}\t{n}", "{i}: {n}", "{n}={i}", "{n}: {i}")),
    *(
        ("", line)
        for line in ("{n},{i}", "{n} {i}", "{i}) {n}", "{n} [{i}]", "{i} {n} {r} {g} {b}")
    ),
    *(("", line) for line in ("{i} {n} #{x}", "{n},{i},{r},{g},{b}", "{i},{r},{g},{b},{n}")),
    ("Pixel Value, Class", "{i}, {n}"),
    ("name;train_id;hex", "{n};{i};#{x}"),
    ("label,name", "{i},{n}"),
    ("Class Name\tcode", "{n}\t{i}"),
    ("Our classes\n\nr,g,b,value,category", "{r},{g},{b},{i},{n}"),
    ("nummer,klasse", "{i},{n}"),
]
WORDS = ["sky", "tall grass", "zone 2", "Straße", "no-go", "4x4", "red", "label", "2 wheeler", "id"]


@settings(max_examples=400)
@given(
    st.sampled_from(FORMS),
    st.lists(st.sampled_from(WORDS), min_size=2, max_size=6, unique=True),
    st.permutations(range(12)),
    st.sampled_from(["\n", "\r\n", " \n\n"]),
)
def test_a_random_list_comes_back_the_same_or_is_refused(tmp_path_factory, form, names, ids, end):
    lines = [
        form[1].format(n=n, i=i, r=9 * i, g=200, b=i, x=bytes([9 * i, 200, i]).hex())
        for n, i in zip(names, ids, strict=False)
    ]
    (path := tmp_path_factory.getbasetemp() / "list.txt").write_bytes(
        end.join([form[0], *lines]).encode()
    )
    with contextlib.suppress(InputError):
        assert [entry[:2] for entry in read_class_file(path)] == list(zip(ids, names, strict=False))


@pytest.mark.parametrize("mask", [Image.fromarray(IDS), palette(IDS, COLOURS)])
def test_a_transparent_value_is_void(tmp_path, mask):
    mask.info["transparency"] = 0
    labels = load_split(make_set(tmp_path, mask), "train").labels[0].numpy()
    assert (labels == np.where(IDS == 0, VOID, IDS)).all()


@pytest.mark.parametrize("pixels", [np.dstack([IDS] * 3), 257 * PAINTED.astype(int)])
def test_16_bit_colour_masks(tmp_path, pixels):
    for path in (make_set(tmp_path) / "masks").iterdir():
        write_image(path, pixels.astype(np.uint16))
    assert (load_split(tmp_path, "train").labels[0].numpy() == IDS).all()


def test_linked_folders_are_followed_and_other_tools_folders_are_passed_over(tmp_path):
    make_set(tmp_path, images="elsewhere/{}.png", masks="SegmentationClass/day/{}.png")
    for folder in ("images", "labels"):
        (tmp_path / folder).mkdir()
    (tmp_path / "labels/1.txt").write_text("0 0.5 0.5 0.1 0.1")
    (tmp_path / "images/day").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere/loop").symlink_to(tmp_path / "images")
    (tmp_path / "classes.txt").rename(tmp_path / "train_classes.txt")
    dataset = Dataset(tmp_path)
    assert len(dataset.pairs_of("all")) == 3 and dataset.classes.names == NAMES


def test_masks_beside_their_images_as_roboflow_exports_them(tmp_path):
    for split in ("train", "valid", "test"):
        make_set(tmp_path, IDS, None, split + "/{}_jpg.rf.0a.jpg", split + "/{}_jpg.rf.0a_mask.png")
        (tmp_path / split / "_classes.csv").write_text("Pixel Value, Class\n0, a\n1, b\n2, c")
    dataset = Dataset(tmp_path)
    assert {split: len(each) for split, each in dataset.pairs.items()} == {
        "train": 3,
        "val": 3,
        "test": 3,
    }
    assert (dataset.load("test").labels[0].numpy() == IDS).all()


def test_void_and_transparent_pixels_have_no_label(tmp_path):
    mask = np.dstack([PAINTED, np.where(IDS == 2, 0, 255).astype(np.uint8)])
    classes = "0 void 0 200 0\n1 dirt 90 90 0\n2 sand 255 255 255\n"
    split = load_split(make_set(tmp_path, mask, classes), "val")
    assert split.classes == ("dirt", "sand")
    assert (split.labels[0].numpy() == np.where(IDS == 1, 0, VOID)).all()


def test_ids_without_a_class_file_are_numbered(tmp_path):
    split = load_split(make_set(tmp_path, 5 * IDS, None), "train")
    assert split.classes == ("class 0", "class 5", "class 10")
    assert (split.labels[0].numpy() == IDS).all()


@pytest.mark.parametrize(
    ("images", "masks"),
    [
        ("Images/{}.JPG", "Labels/{}.PNG"),
        ("JPEGImages/a/{}.jpg", "SegmentationClass/a/{}.png"),
        ("train/{}.png", "train_labels/{}_L.png"),
        ("images/Caf\xe9/{}.png", "masks/cafe\u0301/{}_Mask.png"),
        ("train/images/{}.png", "train/masks/{}_mask.png"),
        ("images/training/{}.png", "annotations/training/{}.png"),
    ],
)
def test_usual_layouts_are_found_and_the_last_stretch_is_set_aside(tmp_path, caplog, images, masks):
    caplog.set_level("INFO")
    make_set(tmp_path, images=images, masks=masks)
    (tmp_path / "README.txt").write_text("Our garden")
    (tmp_path / images.format("._1")).write_text("from a Mac")
    dataset = Dataset(tmp_path)
    stems = {split: [pair.image.stem for pair in pairs] for split, pairs in dataset.pairs.items()}
    assert stems == {"train": ["1", "2"], "val": ["10"]} and "last 1 of 3 frames" in caplog.text
    assert dataset.load("val").classes == NAMES


def test_flags_name_what_is_not_found(tmp_path):
    make_set(tmp_path, images="a/{}.png", masks="b/{}.png")
    with pytest.raises(InputError, match="--images and --masks"):
        Dataset(tmp_path)
    (tmp_path / "labels.csv").write_text(CSV)
    with pytest.raises(InputError, match="--classes"):
        Dataset(tmp_path, tmp_path / "a", tmp_path / "b")
    named = (tmp_path / "a", tmp_path / "b", tmp_path / "labels.csv")
    assert len(Dataset(tmp_path, *(p.relative_to(tmp_path) for p in named)).load("train")) == 2


@pytest.mark.parametrize(
    ("mask", "cause"),
    [
        (None, r"10.jpg has no mask"),
        (PAINTED[:3], r"10.jpg is 8x6, but its mask .*10.png is 8x3"),
        (IDS * 7, r"10.png has the id 7 at x=2, y=0"),
        (PAINTED + np.uint8([1, 0, 0]), r"10.png has the colour \(1, 200, 0\)"),
        (b"\x89PNG", r"cannot read the mask .*10.png"),
    ],
)
def test_the_file_at_fault_is_named(tmp_path, mask, cause):
    (path := make_set(tmp_path) / "masks/10.png").unlink()
    if mask is not None:
        path.write_bytes(mask) if isinstance(mask, bytes) else write_image(path, mask)
    with pytest.raises(InputError, match=cause):
        load_split(tmp_path, "val")


def test_kaggles_camvid_is_grouped_and_halved(tmp_path):
    colours = {name: (7 * index, 9, 9) for index, name in enumerate(ORIGINAL)}
    shown = ["wall", "lanemkgsdriv", "child", "void"]
    mask = np.array([[colours[name] for name in shown]], np.uint8).repeat(720, 0).repeat(240, 1)
    mask[0, 0] = 1, 2, 3
    make_set(tmp_path, mask, None, "train/{}.png", "train_labels/{}_L.png")
    rows = [f"{name.title()},{r}, {g}, {b}" for name, (r, g, b) in colours.items()]
    (tmp_path / "class_dict.csv").write_text("\n".join(["name,r,g,b", *rows]))
    split = load_split(tmp_path, "val")
    assert len(rows) == 32 and len(split.classes) == 11 and split.images[0].shape == (360, 480, 3)
    assert split.labels[0][9, 60::120].tolist() == [1, 3, 9, VOID]


def test_lists_select_another_split(toy_data, tmp_path):
    (tmp_path / "train.txt").write_bytes(
        b'\xef\xbb\xbftest/3.png a/3_L.png\r\n\r\n"val\\1",\r\n70\r\n'
    )
    (tmp_path / "val.txt").write_text("71.png")
    pairs = Dataset(toy_data, splits=tmp_path).pairs
    chosen = [str(pair.image.relative_to(toy_data)) for pair in pairs["train"] + pairs["val"]]
    assert chosen == ["val/1.png", "test/3.png", "train/70.png", "train/71.png"]
    for line, cause in (("70", "in train.txt too"), ("3", "is it"), ("99", "no image '99'")):
        (tmp_path / "val.txt").write_text(line)
        with pytest.raises(InputError, match=f"val.txt, line 1: .*{cause}"):
            Dataset(toy_data, splits=tmp_path)


def test_camvids_ids_end_with_void(toy_data, tmp_path):
    root = shutil.copytree(toy_data, tmp_path / "data")
    assert set(load_split(root, "test").labels[0].unique().tolist()) == {0, 3, 9, VOID}
    write_image(root / "testannot/4.png", np.full((64, 80), 12, np.uint8))
    with pytest.raises(InputError, match=r"4.png has the id 12.*need a class file"):
        load_split(root, "test")
