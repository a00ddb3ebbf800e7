import tracemalloc

import cv2
import numpy as np
import pytest

from sd_seg_ros import InputError
from sd_seg_ros.media.sources import open_source
from sd_seg_ros.network.weights import save_model
from sd_seg_ros.simulation.street import draw_street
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


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3", "ROS1"])
def test_a_bag_cut_short_says_so(tmp_path, storage):
    bag = write_bag(tmp_path, storage, {"/a": [RAW] * 50})
    (file,) = (path for path in tmp_path.rglob("*.*") if path.suffix != ".yaml")
    file.write_bytes(file.read_bytes()[:6000])
    with pytest.raises(InputError, match="cannot read the bag"):
        list(open_source(bag).frames())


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
