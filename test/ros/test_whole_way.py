"""From a user's bag to a costmap, by the commands that the manual gives."""

import numpy as np
import pytest
from nav_msgs.msg import OccupancyGrid

from sd_seg_ros import Segmenter
from sd_seg_ros.media.images import read_image, write_image
from sd_seg_ros.support import street as drawn
from support.bags import write_bag
from support.commands import SD_SEG, sd_seg, sd_seg_train
from support.frames import encode
from support.rig import Process, Rig
from support.scenes import cost_at

LANE, ROADSIDE = (0, 200, 0), (200, 0, 0)


@pytest.mark.newest_only
def test_bag_run_masks_fit_calibrate_node_costmap(capsys, tmp_path, street, sprint):
    bag = write_bag(tmp_path, "MCAP", {"/cam": [vars(encode(rgb, "bgr8")) for rgb in street]})
    data, site = tmp_path / "set", tmp_path / "site.yaml"
    run = ("run", bag, "-o", tmp_path / "out", "--dataset", data, "--every", 15)
    run += ("--model", "sprint-2")
    assert sd_seg(capsys, *run).status == 0
    assert "may hold corrected masks" in sd_seg(capsys, *run, "--overwrite").err

    # The user keeps the sky, and repaints the rest into two classes of their own.
    road, sky = (sprint.colours[sprint.classes.index(name)] for name in ("road", "sky"))
    assert "sky:128,128,128::" in (data / "labelmap.txt").read_text()
    (data / "labelmap.txt").write_text("roadside:200,0,0::\nlane:0,200,0::\nsky:128,128,128::\n")
    for path in (data / "masks").iterdir():
        predicted = read_image(path)
        mask = np.where((predicted == road).all(2, keepdims=True), LANE, ROADSIDE)
        write_image(
            path, np.where((predicted == sky).all(2, keepdims=True), sky, mask).astype("u1")
        )

    (tmp_path / "short.yaml").write_text("steps: 50\nbatch_size: 4\nwarmup_steps: 5\n")
    fit = ("fit", "--data", data, "--init", "sprint-2", "-o", tmp_path / "run")
    fitted = sd_seg_train(capsys, *fit, "--recipe", tmp_path / "short.yaml")
    assert fitted.status == 0 and "last 2 of 8 frames are set aside" in fitted.err
    weights = tmp_path / "run/model.safetensors"
    model = Segmenter(weights)
    assert model.classes == ["roadside", "lane", "sky"] and model.colours[:2] == [ROADSIDE, LANE]
    assert model.calibration.frames == 8
    calibrate = ("calibrate", bag, "-o", site, "--model", weights, "--false-alarm-rate", 0.05)
    assert sd_seg(capsys, *calibrate).status == 0

    with Rig({"calibration": site}) as rig:
        rig.listen("costmap", OccupancyGrid)
        ours = ("--ros-args", "-r", f"__ns:={rig.namespace}", "-r", f"image:={rig.camera_topic}")
        settings = {"camera_height_m": drawn.EYE_HEIGHT, "camera_pitch_deg": drawn.PITCH_DEG}
        ours += tuple(
            w for k, v in (settings | {"costs": "lane=0"}).items() for w in ("-p", f"{k}:={v}")
        )
        camera = ("play", bag, "--loop", "--fov", drawn.FOV_DEG, "--ros-args", "-r")
        with (
            Process(*SD_SEG, "costmap", *ours),
            Process(*SD_SEG, *camera, f"image_raw:={rig.camera_topic}"),
        ):
            grid = rig.next("costmap", lambda grid: 0 <= cost_at(grid, 6, 0) < 20)

    # The left kerb is 2.6 m away, and is in view from 5 m on.
    across = {y: cost_at(grid, 8, y) for y in np.arange(0.05, 4, 0.1)}
    assert 1.8 < min(y for y, cost in across.items() if cost in (100, -1)) < 3.2
    assert max(grid.data) == 100 and cost_at(grid, 2, 0) == -1
