"""Scenes of known size, ray-traced into labels and depth with OpenCV's model of a lens."""

from functools import lru_cache

import cv2
import numpy as np

from sd_seg_ros.costmap.costmap import Costmap, Frame
from sd_seg_ros.costmap.costs import cost_table
from sd_seg_ros.costmap.options import CostmapOptions

CLASSES = ROAD, GRASS, BOX, SKY = range(4)
NAMES = ("road", "grass", "box", "sky")
BOX_CORNERS = np.array([[4.0, 0.5, 0], [5.0, 1.5, 3.0]])  # taller than any camera here
GRASS_RIGHT_OF = -1.0


def block(x, y=0.0, size=(0.4, 0.4, 0.4), label=BOX, lift=0.0):
    """With its near side at x, and its middle at y."""
    low = np.array([x, y - size[1] / 2, lift])
    return np.array([low, low + size]), label


def wall(x, label=BOX):
    return block(x, size=(0.2, 40, 5), label=label)


@lru_cache(8)
def _optical_rays(intrinsics):
    pixels = (
        np.mgrid[: intrinsics.size[0], : intrinsics.size[1]][::-1]
        .reshape(2, -1)
        .T.astype(float)[:, None]
    )
    undistort = (
        cv2.fisheye.undistortPoints if intrinsics.model == "equidistant" else cv2.undistortPoints
    )
    flat = undistort(
        pixels, np.reshape(intrinsics.matrix, (3, 3)), np.array(intrinsics.distortion or [0.0] * 4)
    )
    return np.vstack([flat[:, 0].T, np.ones(len(flat))])


def render(intrinsics, camera, blocks=(), robot_m=0.0, bend=(99.0, 0.0, 0.0)):
    """Labels and depth, from `robot_m` along the way.

    At x = bend[0] the ground steps down by bend[1], and then slopes up by bend[2] a metre.
    """
    rays = camera.rotation @ _optical_rays(intrinsics) + 1e-12
    eye = camera.position + np.array([robot_m, 0, 0])
    depth = np.where(rays[2] < 0, -eye[2] / rays[2], np.inf)
    beyond = (eye[2] + bend[1] + bend[2] * (bend[0] - eye[0])) / (bend[2] * rays[0] - rays[2])
    past = eye[0] + depth * rays[0] > bend[0]
    depth = np.where(past, np.where(beyond > 0, beyond, np.inf), depth)
    labels = np.where(eye[1] + depth * rays[1] < GRASS_RIGHT_OF, GRASS, ROAD)
    labels[np.isinf(depth)] = SKY
    for corners, label in blocks:
        first, second = (corners - eye)[:, :, None] / rays
        near, far = np.minimum(first, second).max(0), np.maximum(first, second).min(0)
        hit = (near < far) & (near > 0) & (near < depth)
        labels[hit], depth[hit] = label, near[hit]
    return labels.reshape(intrinsics.size).astype(np.uint8), depth.reshape(intrinsics.size).astype(
        np.float32
    )


def trace(intrinsics, camera):
    """A road with grass to its right and a box on its left, in the robot's frame."""
    return render(intrinsics, camera, [(BOX_CORNERS, BOX)])[0]


def as_a_sensor_gives_it(depth, seed=0):
    """With a stereo camera's noise, single holes, larger ones, and nothing past 12 m."""
    random = np.random.default_rng(seed)
    depth = np.where(depth < 12, depth, 0)
    noisy = depth + (0.003 + 0.003 * depth**2) * random.standard_normal(depth.shape)
    patches = cv2.resize(random.random((30, 40)), depth.shape[::-1], interpolation=0) < 0.06
    holes = (depth == 0) | patches | (random.random(depth.shape) < 0.1)
    return np.where(holes, 0, noisy).astype(np.float32)


def surroundings(maps, intrinsics, camera, robot=None, in_doubt=False, names=NAMES, **options):
    """By one frame alone."""
    costmap = Costmap(CostmapOptions(**options))
    table = cost_table(names, costmap.options.costs)
    costmap.step(Frame(maps, table, intrinsics, camera, robot, in_doubt=in_doubt, classes=names))
    return costmap.surroundings()


def distance_to_box(points):
    """Of (N, 2) from its footprint."""
    low, high = BOX_CORNERS[:, :2]
    return np.linalg.norm(np.maximum(0, np.maximum(low - points, points - high)), axis=1)


def cell_at(grid, x, y):
    column, row = ((np.array([x, y]) - grid.origin) / grid.resolution_m).astype(int)
    return grid.costs[row, column]


def cost_at(grid, x, y):
    """In a `nav_msgs/OccupancyGrid`."""
    info = grid.info
    column = int((x - info.origin.position.x) / info.resolution)
    return grid.data[int((y - info.origin.position.y) / info.resolution) * info.width + column]
