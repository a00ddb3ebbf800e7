"""An estimated mount as text to read and to paste."""

from __future__ import annotations

import math
import shlex

import cv2
import numpy as np

from sd_seg_ros.costmap.camera import Pose
from sd_seg_ros.costmap.options import CostmapOptions
from sd_seg_ros.replay.mount.estimate import Estimate, Mount
from sd_seg_ros.support.tables import markdown_table

NOTABLE_SHARE, NOTABLE_DEG = 0.05, 1.0


def advice(estimate: Estimate, options: CostmapOptions) -> str:
    mount, given = estimate.mount, estimate.given
    columns = {"found": mount, "spread": estimate.spread, **({"given": given} if given else {})}
    rows = [
        {"": name, **{title: f"{each[n]:.{digits}f}" for title, each in columns.items()}}
        for n, (name, digits) in enumerate(zip(Mount._fields, (3, 2, 2), strict=True))
    ]
    parts = [f"From {estimate.samples} fits to {estimate.source}:", markdown_table(rows)]
    if given:
        turned_deg = max(abs(np.subtract(mount, given)[1:]))
        wrong = turned_deg > NOTABLE_DEG or abs(given.height_m / mount.height_m - 1) > NOTABLE_SHARE
        parts.append(f"The pose that was given {'DISAGREES' if wrong else 'agrees'} with this.")
    parts += [
        "If TF does not have the camera, put this in the parameters file:",
        "/**/costmap:\n  ros__parameters:\n"
        f"    camera_height_m: {mount.height_m:.3f}\n    camera_pitch_deg: {mount.pitch_deg:.2f}",
        "Those parameters have no roll, so use TF for this camera. Add its --x and --y:"
        if abs(mount.roll_deg) > NOTABLE_DEG
        else "Or publish it in TF, and add the camera's --x and --y:",
        _publisher(mount, estimate.frame_id or "camera", options),
    ]
    return "\n\n".join(parts)


def _publisher(mount: Mount, frame_id: str, options: CostmapOptions) -> str:
    roll = cv2.Rodrigues(np.array([0, 0, math.radians(mount.roll_deg)]))[0]  # about the lens's axis
    turn = cv2.Rodrigues(Pose.of_camera(0, mount.pitch_deg).rotation @ roll)[0].ravel()
    half = np.linalg.norm(turn) / 2
    quaternion = *(turn * np.sinc(half / math.pi) / 2), math.cos(half)
    words = ["--z", f"{mount.height_m - options.base_height_m:.3f}"]
    for axis, value in zip("xyzw", quaternion, strict=True):
        words += [f"--q{axis}", f"{value:.5f}"]
    words += ["--frame-id", options.base_frame, "--child-frame-id", frame_id]
    return f"ros2 run tf2_ros static_transform_publisher {shlex.join(words)}"
