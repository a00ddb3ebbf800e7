"""From one frame's labels to a grid, obstacles and a clearance."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sd_seg_ros.costmap.camera import IDENTITY, Intrinsics, Pose
from sd_seg_ros.costmap.clearance import (
    Clearance,
    clearance_before,
    rays_blocked_anywhere,
    seen_clearance,
)
from sd_seg_ros.costmap.costs import OBSTACLE
from sd_seg_ros.costmap.depth import DepthProjection
from sd_seg_ros.costmap.depth_checks import agrees_with_pose
from sd_seg_ros.costmap.evidence import LastFrame, Maps
from sd_seg_ros.costmap.faults import Cause, blamed_on
from sd_seg_ros.costmap.freezing import DepthWatch, PictureWatch
from sd_seg_ros.costmap.grid import Grid, free_space_grid, highest_costs
from sd_seg_ros.costmap.ground import GroundLayer
from sd_seg_ros.costmap.obstacle_memory import (
    FRONT,
    SLACK,
    SOLID,
    Jump,
    ObstacleMemory,
    outline_of,
    rays_explained,
)
from sd_seg_ros.costmap.options import CostmapOptions
from sd_seg_ros.costmap.pose_watch import PoseWatch
from sd_seg_ros.costmap.projection import Projection
from sd_seg_ros.costmap.ray_scan import ROOM_M, RayScan, flat_scan
from sd_seg_ros.costmap.shapes import shapes_of

TOUCHING_M = 0.05
FIRST_FRAME_S = 0.1


@dataclass(frozen=True)
class Frame:
    """One camera's maps, with all that is needed to put them on the ground."""

    maps: Maps
    table: np.ndarray  # each label's cost
    intrinsics: Intrinsics
    mount: Pose  # the optical frame in the robot's
    robot: Pose | None = None  # in the odometry frame at `time_s`; None without odometry
    time_s: float = 0.0
    stamp_ns: int = 0  # as the camera gave it
    camera: str = ""
    in_doubt: bool = False
    repeated: bool = False  # the picture may be an old one
    lacks_depth: bool = False  # although the camera has depth
    lacks_uncertainty: bool = False  # although the model gives it
    classes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Surroundings:
    grid: Grid  # in the odometry frame, or without odometry in the robot's
    robot: Pose | None  # when the first camera's frame was taken
    obstacles: np.ndarray  # (N, 2), in the robot's frame at that time
    clearance: Clearance | None  # from where the robot is now; None if no camera looks ahead
    free_space: Grid  # around where the robot is now, in its frame
    min_range_m: float  # a nearer obstacle would be lost. It is 0 with memory
    in_doubt: bool
    pose_warning: str = ""  # how a camera's pose disagrees with what it sees


@dataclass(frozen=True)
class _View:
    """What one frame shows. Its points (N, 2) are in the robot's frame at that time."""

    robot: Pose | None
    ground: Grid
    solid: np.ndarray  # obstacles
    soft: np.ndarray  # ground that is not known to be free, which is never lethal
    in_doubt: bool
    outline: np.ndarray  # of the free ground in view, and of the strip below the picture
    clearance: Clearance | None
    blind_m: float

    def moved(self, points: np.ndarray, robot: Pose | None) -> np.ndarray:
        """In the frame of the robot at another pose."""
        return robot.inward(self.robot.outward(points)) if robot and self.robot else points

    def clearance_from(self, robot: Pose | None) -> Clearance | None:
        """Its end stays where it is on the ground."""
        if self.clearance is None:
            return None
        end_m = self.moved(np.array([self.clearance.metres, 0]), robot)[0].round(9)
        return self.clearance._replace(metres=float(np.clip(end_m, 0, self.clearance.metres)))


class _Camera:
    """What is kept for one camera from frame to frame."""

    def __init__(self, index: int, projection: Projection) -> None:
        self.index, self.projection = index, projection
        self.with_depth: DepthProjection | None = None
        self.pose_watch = PoseWatch(projection)
        self.time_s: float | None = None
        self.trusted: _View | None = None
        self.tentative: _View | None = None  # newer than that one, and can only add obstacles
        self.start_afresh()

    def start_afresh(self) -> None:
        """Drops what ties earlier frames to the odometry frame."""
        self.ground, self.pictures, self.depths = GroundLayer(), PictureWatch(), DepthWatch()
        self.last_frame = LastFrame()


class Costmap:
    """For all of a robot's cameras. What it remembers outlasts faults and changes of settings.

    A frame is trusted to show free ground only if it is new and all its inputs agree. Any other
    frame can add obstacles to the last trusted one, so losing information never lengthens the way.
    """

    def __init__(self, options: CostmapOptions) -> None:
        self.options, self.obstacles = options, ObstacleMemory()
        self._cameras: dict[str, _Camera] = {}

    def step(self, frame: Frame) -> None:
        """Takes in a frame. Raises a Fault if its inputs contradict each other."""
        camera = self._camera_for(frame)
        scan, inputs_agree = self._scan(camera, frame)
        trusted = inputs_agree and self._is_live(camera, frame, scan)
        elapsed_s = self._advance_time(camera, frame) if trusted else None
        remembered = self._update_obstacles(camera, frame, scan, elapsed_s)
        ground = camera.ground.step(camera.projection, scan, frame.in_doubt, frame.robot, elapsed_s)
        view = _view(camera.projection, frame, scan, remembered, ground)
        self._keep(camera, view, trusted)

    def surroundings(self, robot_now: Pose | None = None) -> Surroundings:
        """All cameras' newest views and the remembered obstacles, as one."""
        views = self._views()
        robot = views[0].robot
        remembered = self._remembered(robot)
        is_solid = remembered[:, SOLID] > 0
        solid = np.vstack(
            [outline_of(remembered[is_solid]), *(v.moved(v.solid, robot) for v in views)]
        )
        soft = np.vstack([remembered[~is_solid, :2], *(v.moved(v.soft, robot) for v in views)])
        grid = highest_costs([view.ground for view in views if bool(view.robot) == bool(robot)])
        grid.mark((robot or IDENTITY).outward(solid), OBSTACLE)

        robot_now = robot_now or robot
        blocking = views[0].moved(np.vstack([solid, soft]), robot_now)
        outlines = [view.moved(view.outline, robot_now) for view in views]
        has_memory = robot and self.options.memory_s
        return Surroundings(
            grid,
            robot,
            np.vstack([solid, soft]),
            self._clearance(views, robot_now),
            free_space_grid(outlines, blocking, self.options),
            min_range_m=0.0 if has_memory else max(view.blind_m for view in views),
            in_doubt=any(view.in_doubt for view in views),
            pose_warning=self._pose_warning(),
        )

    def follow_jump(self, jump: Jump) -> None:
        """Obstacles are kept wherever they may now be. Free ground has to be seen again."""
        self.obstacles.follow_jump(jump, self.options)
        for name, camera in self._cameras.items():
            camera.start_afresh()
            self.drop_views(name)

    def drop_views(self, name: str) -> None:
        if camera := self._cameras.get(name):
            camera.trusted = camera.tentative = None

    def forget(self) -> int:
        """Returns how many remembered points it has dropped."""
        count, self.obstacles = len(self.obstacles.points), ObstacleMemory()
        for camera in self._cameras.values():
            camera.start_afresh()
        return count

    def _camera_for(self, frame: Frame) -> _Camera:
        """With a projection for the frame's intrinsics and mount, which is slow to make."""
        camera = self._cameras.get(frame.camera)
        if camera and camera.projection.fits(frame.intrinsics, frame.mount, self.options):
            return camera
        with blamed_on(Cause.BAD_CAMERA_POSE):
            projection = Projection(frame.intrinsics, frame.mount, self.options)
        if camera is None:
            index = self.options.camera_names.index(frame.camera)
            camera = self._cameras[frame.camera] = _Camera(index, projection)
        elif camera.projection.options != self.options:
            camera.ground = GroundLayer()
        camera.projection, camera.pose_watch = projection, PoseWatch(projection)
        camera.with_depth = None
        return camera

    def _remembered(self, robot: Pose | None) -> np.ndarray:
        if not self.options.memory_s:
            self.obstacles = ObstacleMemory()
        return self.obstacles.around(robot) if robot else self.obstacles.points[:0]

    def _scan(self, camera: _Camera, frame: Frame) -> tuple[RayScan, bool]:
        """What the frame shows along the rays, and whether its inputs are whole and agree."""
        if frame.maps.depth is None:
            return _scan_flat_ground(camera, frame), not frame.lacks_depth
        camera.with_depth = camera.with_depth or DepthProjection(camera.projection)
        samples = camera.with_depth.samples(frame.maps, frame.table, frame.classes)
        explained = rays_explained(camera.projection, self._remembered(frame.robot))
        agrees = agrees_with_pose(camera.with_depth, samples, explained)
        if agrees and samples.plane is not None:
            camera.pose_watch.add_plane(samples.plane)
        return camera.with_depth.scan(samples, shapes_of(frame.classes)), agrees

    def _is_live(self, camera: _Camera, frame: Frame, scan: RayScan) -> bool:
        """Whether the frame shows the present, as far as odometry can tell."""
        projection, maps = camera.projection, frame.maps
        if frame.repeated or frame.robot is None:
            return not frame.repeated
        if maps.depth is not None:
            camera.depths.check(projection, maps.depth, scan, frame.robot)
        return camera.pictures.is_live(projection, maps.labels, scan, frame.robot, frame.time_s)

    def _advance_time(self, camera: _Camera, frame: Frame) -> float | None:
        """Seconds since the camera's last trusted frame, or None if nothing is remembered."""
        last_s, camera.time_s = camera.time_s, frame.time_s
        if not (frame.robot and self.options.memory_s):
            return None
        return FIRST_FRAME_S if last_s is None or frame.time_s < last_s else frame.time_s - last_s

    def _update_obstacles(
        self, camera: _Camera, frame: Frame, scan: RayScan, elapsed_s: float | None
    ) -> np.ndarray:
        """Returns the remembered points that the frame does not show, in the robot's frame."""
        if elapsed_s is None or frame.robot is None:
            return self._remembered(frame.robot)
        return self.obstacles.update(
            camera.projection, camera.index, scan, frame.robot, elapsed_s, frame.in_doubt
        )

    def _keep(self, camera: _Camera, view: _View, trusted: bool) -> None:
        if trusted or camera.trusted is None:
            camera.trusted, camera.tentative = view, None
        else:
            camera.tentative = view

    def _views(self) -> list[_View]:
        """The first camera's newest comes first."""
        cameras = sorted(self._cameras.values(), key=lambda camera: camera.index)
        return [view for each in cameras for view in (each.tentative, each.trusted) if view]

    def _pose_warning(self) -> str:
        warnings = ((name, each.pose_watch.warning()) for name, each in self._cameras.items())
        return "; ".join(f"{name}: {text}" if name else text for name, text in warnings if text)

    def _clearance(self, views: list[_View], robot: Pose | None) -> Clearance | None:
        seen = [clearance for view in views if (clearance := view.clearance_from(robot))]
        if not seen:
            return None
        remembered = self._remembered(robot if views[0].robot else None)
        width_m = self.options.robot_width_m
        # If the robot has turned since a frame, other obstacles of it lie in the corridor.
        points = np.vstack([v.moved(np.vstack([v.solid, v.soft]), robot) for v in views])
        recalled = clearance_before(remembered[FRONT], remembered[:, SLACK], width_m, "remembered")
        nearest = min(*seen, clearance_before(points, 0, width_m, "obstacle"))
        # What is in view is remembered too, and should not be named as out of view.
        in_view = recalled.metres > nearest.metres - self.options.resolution_m
        return (
            nearest._replace(metres=min(nearest.metres, recalled.metres)) if in_view else recalled
        )


def _scan_flat_ground(camera: _Camera, frame: Frame) -> RayScan:
    projection, watch = camera.projection, camera.pose_watch
    with blamed_on(Cause.BAD_CAMERA_POSE):
        watch.add_labels(frame.maps.labels, frame.table)
    samples, beyond = (
        frame.maps.at(pixels, frame.table, frame.classes)
        for pixels in (projection.pixels, projection.beyond)
    )
    risk = camera.last_frame.tempered(projection, samples.risk, frame.robot, frame.time_s)
    samples, shapes = samples._replace(risk=risk), shapes_of(frame.classes)
    scan = flat_scan(projection, samples, beyond, shapes, watch.allowance_deg())
    if frame.robot and not frame.repeated:
        watch.add_motion(scan, frame.robot)
    return scan


def _view(
    projection: Projection, frame: Frame, scan: RayScan, remembered: np.ndarray, ground: Grid
) -> _View:
    rays, samples = np.divmod(np.flatnonzero(scan.contacts), len(projection.ranges))
    placed = ~(scan.unplaced[rays] & (samples == projection.first[rays]))
    contacts = projection.points(rays[placed], projection.ranges[samples[placed]])
    doubts = np.flatnonzero((scan.nearest_m < np.inf) & ~scan.solid & ~scan.unplaced)

    # An obstacle whose foot is below the picture may touch the robot.
    anywhere = np.flatnonzero(rays_blocked_anywhere(projection, scan, remembered))
    touching, is_solid = _touching(projection, anywhere), scan.solid[anywhere]

    clearance = seen_clearance(projection, scan, frame.classes)
    clearance = Clearance(0.0, "below_view") if len(anywhere) else clearance
    fronts = scan.fronts(projection, np.flatnonzero((scan.overhang_m > 0) & ~scan.unplaced))
    free_m = np.minimum(scan.nearest_m, np.where(scan.unplaced, ROOM_M, projection.far_m))
    return _View(
        frame.robot,
        ground,
        solid=np.vstack([contacts, fronts, touching[is_solid]]),
        soft=np.vstack([projection.points(doubts, scan.nearest_m[doubts]), touching[~is_solid]]),
        in_doubt=frame.in_doubt,
        outline=np.vstack([(0, 0), projection.points(projection.rays, free_m)]),
        clearance=clearance if projection.reach_m else None,
        blind_m=projection.blind_m or float(projection.edge_m.min()),
    )


def _touching(projection: Projection, rays: np.ndarray) -> np.ndarray:
    """Where these rays leave the footprint. Inside it, Nav2 would also forbid backing away."""
    foot, radius_m = projection.foot, projection.options.footprint_radius_m
    nearest_m = -projection.directions[rays] @ foot  # to the origin, along each ray
    half_chord_m = np.sqrt((radius_m**2 - foot @ foot + nearest_m**2).clip(0))
    return projection.points(rays, TOUCHING_M + (nearest_m + half_chord_m).clip(0))
