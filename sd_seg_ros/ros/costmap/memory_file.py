"""Keeps the remembered obstacles in a file, so that a restart of the node does not erase them."""

from __future__ import annotations

import logging
import os
import time
from pathlib import Path
from urllib.parse import quote
from zipfile import BadZipFile

import numpy as np

from sd_seg_ros.costmap.inputs.odometry import Motion
from sd_seg_ros.costmap.obstacle_memory import COLUMNS
from sd_seg_ros.costmap.pipeline import Snapshot
from sd_seg_ros.support.files import cache_folder

log = logging.getLogger(__name__)

LONGEST_RESTART_S = 60.0  # after longer, the robot may be anywhere


class MemoryFile:
    """One for each node name and ROS domain. It is in RAM where the system offers that."""

    def __init__(self, node_name: str) -> None:
        runtime = os.environ.get("XDG_RUNTIME_DIR")
        folder = Path(runtime) / "sd_seg_ros" if runtime else cache_folder()
        name = quote(f"{os.environ.get('ROS_DOMAIN_ID') or 0}{node_name}", safe="")
        self._path, self._failed = folder / "obstacles" / f"{name}.npz", False

    def load(self) -> Snapshot | None:
        try:
            if abs(time.time() - self._path.stat().st_mtime) > LONGEST_RESTART_S:
                return None
            with np.load(self._path) as stored:
                points, motion = stored["obstacles"].reshape(-1, len(COLUMNS)), stored["motion"]
            return Snapshot(points, Motion(*motion.tolist()) if len(motion) else None)
        except FileNotFoundError:
            return None
        except (OSError, EOFError, ValueError, KeyError, TypeError, BadZipFile) as error:
            log.error("the remembered obstacles in %s are lost: %s", self._path, error)
            return None

    def save(self, snapshot: Snapshot) -> None:
        """Without a flush to disk, which could stall the node. It need only outlast the process."""
        partial = self._path.with_suffix(".partial.npz")
        try:
            if len(snapshot.obstacles):
                self._path.parent.mkdir(parents=True, exist_ok=True)
                np.savez(partial, obstacles=snapshot.obstacles, motion=snapshot.motion or ())
                partial.replace(self._path)
            else:
                self._path.unlink(missing_ok=True)
            self._failed = False
        except OSError as error:
            if not self._failed:
                log.error("a restart would erase the remembered obstacles: %s", error)
            self._failed = True
