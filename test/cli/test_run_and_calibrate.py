import json
import re
import sys

import cv2
import numpy as np
import pytest

from sd_seg_ros.media.images import write_image
from support.bags import write_bag
from support.commands import sd_seg
from support.frames import encode
from support.models import CRATE_FOUND

MODEL = ("--model", "sprint-2")


def rows(folder):
    return [json.loads(line) for line in (folder / "frames.jsonl").read_text().splitlines()]


@pytest.fixture
def footage(calm_frames):
    return [calm_frames[0], 0 * calm_frames[0], *calm_frames[1:]]


def test_stills_are_judged_one_by_one(capsys, tmp_path, site, sprint, footage):
    doubled = [rgb.repeat(2, 0).repeat(2, 1) for rgb in footage[:3]]
    for index, rgb in enumerate(doubled):
        write_image(tmp_path / "in" / f"[b]{index}.png", rgb)
    command = ("run", tmp_path / "in", "-o", tmp_path / "out", "--calibration", site)
    assert sd_seg(capsys, *command).status == 0
    first, black, after = rows(tmp_path / "out")
    assert [first["unsafe"], black["unsafe"], after["unsafe"]] == [False, True, False]
    assert first["name"] == "[b]0" and "blind" in black["reasons"]
    assert {"risk", "expected_error", "epistemic", "novelty"} <= first.keys()
    labels = cv2.imread(str(tmp_path / "out/labels/[b]0.png"), cv2.IMREAD_UNCHANGED)
    assert (labels == sprint(doubled[0]).labels).all()
    assert len(list((tmp_path / "out/views").iterdir())) == 3

    again = sd_seg(capsys, *command)
    assert again.status == 2 and "--overwrite" in again.err
    assert sd_seg(capsys, *command, "--overwrite", "--frames", "2:").status == 0
    assert rows(tmp_path / "out") == [after]
    assert [path.name for path in (tmp_path / "out/labels").iterdir()] == ["[b]2.png"]


def test_a_video_holds_the_flag_on_its_own_clock(capsys, tmp_path, site, footage):
    video = cv2.VideoWriter(
        str(tmp_path / "a.avi"), cv2.VideoWriter.fourcc(*"FFV1"), 2.5, (480, 360)
    )
    for rgb in footage[:6]:
        video.write(np.ascontiguousarray(rgb[:, :, ::-1]))
    video.release()
    sd_seg(capsys, "run", tmp_path / "a.avi", "-o", tmp_path / "out", "--calibration", site)
    assert [row["unsafe"] for row in rows(tmp_path / "out")] == [False, *[True] * 4, False]
    assert [row["fault"] for row in rows(tmp_path / "out")] == [False, True, *[False] * 4]


def test_one_broken_image_costs_no_other(capsys, tmp_path, footage):
    write_image(tmp_path / "in/2.png", footage[0])
    (tmp_path / "in/1.png").write_bytes((tmp_path / "in/2.png").read_bytes()[:999])
    outcome = sd_seg(capsys, "run", tmp_path / "in", "-o", tmp_path / "out", *MODEL)
    assert outcome.status == 2 and "1.png" in outcome.err.splitlines()[-1]
    assert rows(tmp_path / "out")[0]["reasons"] == ["bad_frame"]
    assert (tmp_path / "out/labels/2.png").exists()


def test_calibrating_makes_a_strange_place_familiar(capsys, tmp_path, street):
    for index, rgb in enumerate(street):
        write_image(tmp_path / "in" / f"{index}.bmp", rgb[::-1] // 4)  # upside down, and dim
    site, rest = tmp_path / "site.yaml", ("run", tmp_path / "in", "--frames", "100:", *MODEL)
    calibrate = ("calibrate", tmp_path / "in", "-o", site, "--false-alarm-rate", 0.05, *MODEL)
    short = sd_seg(capsys, *calibrate, "--frames", ":99")
    assert short.status == 2 and "got 99" in short.err and not site.exists()
    nowhere = sd_seg(capsys, "calibrate", tmp_path / "in", "-o", tmp_path / "in/0.bmp/site.yaml")
    assert "cannot write in" in nowhere.err
    (tmp_path / "cut.bmp").write_bytes((tmp_path / "in/0.bmp").read_bytes()[:999])
    others = tmp_path / "cut.bmp", tmp_path / "in/0.bmp"
    fitted = sd_seg(capsys, *calibrate, *others, "--frames", ":100")
    assert fitted.status == 0 and "101 frames. Thresholds" in fitted.out
    assert "left out 1 frames that cannot be read" in fitted.err
    assert re.search(r"\| fog .*\| (\d) of \1 +\|\n", fitted.out), fitted.out

    sd_seg(capsys, *rest, "-o", tmp_path / "before")
    sd_seg(capsys, *rest, "-o", tmp_path / "after", "--calibration", site)
    before, after = (  # a tree on its head can be an unknown thing, whatever the calibration
        [bool({*row["reasons"]} - {"unknown_object"}) for row in rows(tmp_path / name)]
        for name in ("before", "after")
    )
    assert all(before) and sum(after) <= 4
    assert "--overwrite" in sd_seg(capsys, *calibrate).err


def test_a_model_with_unknown_writes_it_too(capsys, tmp_path, road_and_box):
    *frames, crate = road_and_box
    for index, rgb in enumerate(frames):
        write_image(tmp_path / "in" / f"{index}.png", rgb)
    command = ("run", tmp_path / "in", "-o", tmp_path / "out")
    assert sd_seg(capsys, *command, "--model", "vista_fast-1").status == 0
    clear, blocked = rows(tmp_path / "out")
    assert not clear["unsafe"] and "unknown_object" in blocked["reasons"] and not blocked["fault"]
    assert CRATE_FOUND < blocked["unknown_object"] / (55 * 65 / (480 * 360)) < 1.25
    unknown = cv2.imread(str(tmp_path / "out/unknown/1.png"), cv2.IMREAD_UNCHANGED)
    assert unknown.shape == (360, 480) and unknown.mean() < 5
    assert (unknown[crate] > 127).mean() > CRATE_FOUND

    sd_seg(capsys, *command, "--model", "sprint-1", "--overwrite")
    assert not list((tmp_path / "out/unknown").iterdir())


@pytest.mark.parametrize(
    ("lag_s", "flags", "late"),
    [(0.9, (), False), (2, (), True), (2, ("--max-stamp-age-s", 0), False), (10**9, (), False)],
)
def test_a_bags_old_frames_are_late_unless_it_has_two_clocks(
    capsys, tmp_path, street, lag_s, flags, late
):
    bag = write_bag(tmp_path, "MCAP", {"/cam": [vars(encode(street[0], "rgb8"))]}, [5], None, lag_s)
    outcome = sd_seg(capsys, "run", bag, "-o", tmp_path / "out", *MODEL, *flags)
    row = json.loads((tmp_path / "out/frames.jsonl").read_text())
    assert (
        ("late" in row["reasons"])
        == row["fault"]
        == ("2.0 s behind" in row.get("cause", ""))
        == late
    )
    assert ("another clock" in outcome.err) == (lag_s == 10**9)


def test_a_gap_in_a_bag_is_stale_and_rows_carry_their_stamps(capsys, tmp_path, site, calm_frames):
    times = [7.000000001, 7.25, 10.25, 10.5, 11, 11.5]
    frames = [vars(encode(rgb, "rgb8")) for rgb in calm_frames]
    command = ("run", write_bag(tmp_path, "MCAP", {"/cam": frames}, times), "--calibration", site)
    sd_seg(capsys, *command, "-o", tmp_path / "out")
    assert [row["reasons"] for row in rows(tmp_path / "out")] == [[], [], *[["stale"]] * 3, []]
    assert [row["stamp"] for row in rows(tmp_path / "out")] == times
    assert rows(tmp_path / "out")[0]["stamp_ns"] == 7_000_000_001
    sd_seg(capsys, *command, "-o", tmp_path / "thinned", "--frames", "3:", "--every", 2)
    assert [row["unsafe"] for row in rows(tmp_path / "thinned")] == [False, False]


@pytest.mark.parametrize(("topics", "frozen"), [(["/cam"], True), (["/cam", "/clock"], False)])
def test_a_still_bag_is_frozen_unless_it_is_simulated(capsys, tmp_path, street, topics, frozen):
    frames = dict.fromkeys(topics, [vars(encode(street[0], "rgb8"))] * 9)
    bag = write_bag(tmp_path, "MCAP", frames, [0.4 * n for n in range(9)])
    sd_seg(capsys, "run", bag, "--topic", "/cam", "-o", tmp_path / "out", *MODEL)
    assert rows(tmp_path / "out")[-1]["fault"] == frozen


def test_overwrite_keeps_old_results_until_there_is_a_new_one(
    capsys, tmp_path, footage, monkeypatch
):
    out, names = tmp_path / "out", ["a", "caf\udce9", "n" * 251]
    for name in names:
        write_image(tmp_path / "in" / f"{name}.png", footage[0])
    assert sd_seg(capsys, "run", tmp_path / "in", "-o", out).status == 0
    assert len(before := rows(out)) == len(list((out / "labels").iterdir())) == 3
    (tmp_path / "bad.png").write_text("no picture")
    for source, cause in (
        (tmp_path / "bad.png", "is as it was"),
        (out / "views", "its own results"),
    ):
        assert cause in sd_seg(capsys, "run", source, "-o", out, "--overwrite").err
        assert rows(out) == before

    write_image(tmp_path / "killed.png", footage[0])
    with monkeypatch.context() as patch:  # between a frame's labels and its row
        patch.setattr("sd_seg_ros.views.rendering.strip", lambda *_: sys.exit(9))
        assert sd_seg(capsys, "run", tmp_path / "killed.png", "-o", out, "--overwrite").status == 9
    (out / "labels/mine.png").write_text("the user's")
    again = sd_seg(capsys, "run", tmp_path / "in/a.png", "-o", out, "--overwrite")
    assert {path.name for path in (out / "labels").iterdir()} == {"a.png", "mine.png"}
    assert "mine.png" in again.err


def test_a_folder_called_street_comes_before_the_drawn_one(capsys, tmp_path, footage, monkeypatch):
    write_image(tmp_path / "street/only.png", footage[0])
    monkeypatch.chdir(tmp_path)
    sd_seg(capsys, "run", "street", "-o", "out")
    assert [row["name"] for row in rows(tmp_path / "out")] == ["only"]
