import shutil
import sqlite3
import tracemalloc
from pathlib import Path

import cv2
import numpy as np
import pytest

from sd_seg_ros import InputError
from sd_seg_ros.media.sources import open_source
from sd_seg_ros.network.weights import save_model
from sd_seg_ros.support.street import draw_street
from support.bags import write_bag
from support.commands import sd_seg
from support.frames import encode
from support.models import random_model

RGB = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
RAW = vars(encode(RGB, "bgr8", padding=4))
PNG = {"format": "png", "data": cv2.imencode(".png", RGB[:, :, ::-1])[1].tobytes()}


@pytest.mark.parametrize("fields", [RAW, PNG])
@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3", "ROS1"])
def test_a_lone_image_topic_is_found_and_a_bad_frame_costs_no_other(tmp_path, storage, fields):
    source = open_source(
        write_bag(tmp_path, storage, {"/a": [fields, fields | {"data": b"?"}, fields]})
    )
    first, bad, last = source.frames()
    assert source.count == 3 and [first.time_s, last.time_s] == pytest.approx([0, 0.2])
    assert (first.rgb == RGB).all() and (last.rgb == RGB).all()
    assert "frame 1 of /a" in str(bad.picture)


def test_several_topics_are_listed_to_choose_from(tmp_path):
    bag = write_bag(tmp_path, "MCAP", {"/left": [RAW], "/right/compressed": [PNG, PNG]})
    for topic in (None, "/middle"):
        with pytest.raises(InputError, match=r"--topic: /left \(1 frames\), /right/compressed"):
            open_source(bag, topic)
    assert len(list(open_source(bag, "/right/compressed").frames())) == 2


def noise(count):
    frames = np.random.default_rng(0).integers(0, 256, (count, 100, 120, 3), np.uint8)
    return frames, {"/a": [vars(encode(rgb, "rgb8")) for rgb in frames]}


FORMS = [
    *((storage, each) for storage in ("MCAP", "SQLITE3") for each in (None, "FILE", "MESSAGE")),
    ("MCAP", "STORAGE"),
]


@pytest.mark.parametrize(("storage", "compression"), FORMS)
def test_a_bag_reads_the_same_however_it_is_named(tmp_path, storage, compression):
    frames, topics = noise(3)
    bag = Path(write_bag(tmp_path, storage, topics, compression=compression))
    for name in (bag, *bag.iterdir()):
        assert np.array_equal([frame.rgb for frame in open_source(str(name)).frames()], frames)


@pytest.mark.parametrize(("storage", "compression"), FORMS)
@pytest.mark.parametrize("kept", [0.45, 0.9])
def test_a_power_loss_costs_only_the_last_frames(tmp_path, caplog, storage, compression, kept):
    frames, topics = noise(40)
    bag = Path(write_bag(tmp_path, storage, topics, compression=compression))
    (bag / "metadata.yaml").unlink()
    (file,) = bag.iterdir()
    file.write_bytes(file.read_bytes()[: int(kept * file.stat().st_size)])
    source = open_source(str(bag))
    read = [frame.rgb for frame in source.frames()]
    lost_at_most = 1 if (storage, compression) == ("MCAP", None) else 5  # a block, or a page
    assert 40 * kept - lost_at_most <= len(read) == source.count < 40
    assert np.array_equal(read, frames[: len(read)]) and "is cut short" in caplog.text


def test_frames_that_are_still_in_sqlites_log_are_read(tmp_path):
    (file,) = Path(write_bag(tmp_path, "SQLITE3", {"/a": [RAW]})).glob("*.db3")
    recorder = sqlite3.connect(file, isolation_level=None)
    recorder.execute("PRAGMA journal_mode = WAL")
    recorder.execute(
        "INSERT INTO messages SELECT id + 1, topic_id, timestamp + 5, data FROM messages"
    )
    left = shutil.copytree(file.parent, tmp_path / "after")
    recorder.close()
    assert len(list(open_source(str(left)).frames())) == 2


def test_a_split_bag_is_timed_by_its_files_and_a_missing_one_is_named(tmp_path, caplog):
    for number in (10, 2, 1):
        (folder := tmp_path / str(number)).mkdir()
        bag = Path(write_bag(folder, "MCAP", {"/a": [RAW] * 2}, [number, number + 0.5]))
        next(bag.glob("*.mcap")).rename(tmp_path / f"drive_{number}.mcap")
    (bag / "metadata.yaml").rename(tmp_path / "metadata.yaml")
    times = [frame.time_s for frame in open_source(str(tmp_path)).frames()]
    assert times == pytest.approx([0, 0.5, 1, 1.5, 9, 9.5]) and "is missing from" in caplog.text
    assert open_source(str(tmp_path / "drive_2.mcap")).count == 2
    assert "has 2 more files: name its folder" in caplog.text


@pytest.mark.parametrize(
    ("name", "cause"), [("a.bag", "cannot read the bag"), ("a.mcap", "no whole")]
)
def test_a_bag_with_nothing_to_save_says_so(tmp_path, name, cause):
    (tmp_path / name).write_bytes(bytes(6000))
    with pytest.raises(InputError, match=cause):
        open_source(str(tmp_path / name))


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3", "ROS1"])
@pytest.mark.newest_only
def test_memory_stays_flat_on_a_bag_ten_times_as_long(capsys, tmp_path, storage):
    save_model(random_model(), tmp_path / "tiny.safetensors")
    flags = ("--model", tmp_path / "tiny.safetensors", "--passes", 1, "--backend", "torch")
    frame, peaks = vars(encode(draw_street(0), "rgb8")), []  # half a megabyte

    for count in (8, 8, 80):  # the first run imports
        (folder := tmp_path / str(len(peaks))).mkdir()
        bag = write_bag(folder, storage, {"/a": [frame] * count})
        tracemalloc.start()
        assert f"of {count} frames" in sd_seg(capsys, "run", bag, "-o", folder / "out", *flags).out
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 3e6
