"""Scenes of known size, ray-traced into labels with OpenCV's model of a lens."""

import cv2
import numpy as np

CLASSES = ROAD, GRASS, BOX, SKY = range(4)
NAMES = ("road", "grass", "box", "sky")
BOX_CORNERS = np.array([[4.0, 0.5, 0], [5.0, 1.5, 3.0]])  # taller than any camera here
GRASS_RIGHT_OF = -1.0


def trace(lens, camera):
    """A road with grass to its right and a box on its left, in the robot's frame."""
    pixels = np.mgrid[: lens.size[0], : lens.size[1]][::-1].reshape(2, -1).T.astype(float)[:, None]
    undistort = cv2.fisheye.undistortPoints if lens.model == "equidistant" else cv2.undistortPoints
    flat = undistort(
        pixels, np.reshape(lens.matrix, (3, 3)), np.array(lens.distortion or [0.0] * 4)
    )
    rays = np.column_stack([flat[:, 0], np.ones(len(flat))]) @ camera.rotation.T + 1e-12
    ground = camera.position - rays * camera.position[2] / rays[:, 2:]
    labels = np.where(rays[:, 2] >= 0, SKY, np.where(ground[:, 1] < GRASS_RIGHT_OF, GRASS, ROAD))
    near, far = np.sort((BOX_CORNERS[:, None] - camera.position) / rays, axis=0)
    labels[(near.max(1) < far.min(1)) & (near.max(1) > 0)] = BOX
    return labels.reshape(lens.size).astype(np.uint8)


def distance_to_box(points):
    """Of (N, 2) from its footprint."""
    low, high = BOX_CORNERS[:, :2]
    return np.linalg.norm(np.maximum(0, np.maximum(low - points, points - high)), axis=1)


def cost_at(grid, x, y):
    """In a `nav_msgs/OccupancyGrid`."""
    info = grid.info
    column = int((x - info.origin.position.x) / info.resolution)
    return grid.data[int((y - info.origin.position.y) / info.resolution) * info.width + column]
