import numpy as np
import pytest

from sd_seg_ros.costmap.camera import Intrinsics, Pose
from sd_seg_ros.costmap.costmap import Costmap, Frame
from sd_seg_ros.costmap.costs import cost_table
from sd_seg_ros.costmap.evidence import Maps
from sd_seg_ros.costmap.obstacle_memory import ARCHED
from sd_seg_ros.costmap.options import CostmapOptions
from support.scenes import GRASS, NAMES, ROAD, block, cell_at, render, surroundings, wall

INTRINSICS, CAMERA = Intrinsics.ideal((120, 160), 80), Pose.of_camera(1, 0)  # it sees from 1.6 m on
TABLE, CALM = cost_table(NAMES, ""), np.zeros(INTRINSICS.size, np.float32)
START = Pose.on_ground(-31.37, 12.04, 2.1)
LOW, PERSON = block(3, size=(0.2, 0.3, 0.15)), block(3, size=(0.3, 0.5, 1.7))


class Robot:
    def __init__(self, **options):
        self.costmap, self.time_s, self.x = Costmap(CostmapOptions(**options)), 0, 0

    def go(self, blocks=(), to=None, seconds=0.1, change=lambda labels: labels, **how):
        """At 1 m/s and ten frames a second, or else standing for so long."""
        way = [self.x] * round(10 * seconds) if to is None else np.arange(self.x, to + 0.05, 0.1)
        for self.x in way:
            self.time_s += 0.1
            maps = Maps(change(render(INTRINSICS, CAMERA, blocks, self.x)[0]), CALM)
            pose = Pose.on_ground(*START.outward(np.array([self.x, 0])), START.yaw)
            self.costmap.step(Frame(maps, TABLE, INTRINSICS, CAMERA, pose, self.time_s, **how))
            self.found = self.costmap.surroundings()
        return self.found.clearance.metres

    def cost(self, x, y=0.0):
        return cell_at(self.found.grid, *START.outward(np.array([x, y])))


def test_ground_that_has_left_the_picture_is_known_until_it_is_old():
    robot = Robot(memory_s=2)
    robot.go()
    assert [robot.cost(x) for x in (0, 1, 2)] == [0, -1, 0]  # under it, too near to see, in view
    robot.go(to=1.8)
    assert [robot.cost(x) for x in (1.8, 2.5, 3.2)] == [0, 0, 0] and robot.cost(2.5, -1.5) == 40
    robot.go(in_doubt=True)
    assert robot.cost(2.5) == 80
    robot.go(seconds=2)
    assert [robot.cost(x) for x in (1.8, 2.5, 4)] == [0, -1, 0]


def test_the_first_metre_can_be_given_a_cost():
    robot = Robot(blind_cost=50)
    robot.go()
    assert [robot.cost(x) for x in (-3, -1, 0, 1, 2)] == [-1, 50, 0, 50, 0]


def test_a_frame_in_doubt_counts_for_less():
    def after_a_frame_of_grass(**how):
        robot = Robot()
        robot.go(seconds=0.3)
        robot.go(change=lambda labels: np.where(labels == ROAD, GRASS, labels).astype("u1"), **how)
        robot.go()
        return robot.cost(3)

    assert 0 < after_a_frame_of_grass(in_doubt=True) < 3 < after_a_frame_of_grass() < 20


def test_an_obstacle_that_has_slipped_below_the_picture_stays_however_long_the_robot_waits():
    robot = Robot(memory_s=1)
    for x in np.arange(0, 2.4, 0.3):
        assert 0.8 * (3 - x) - 0.15 < robot.go([LOW], to=x) <= 3 - robot.x
    assert 0.7 < robot.go([LOW], seconds=3) <= 0.9
    assert 100 in [robot.cost(x) for x in (2.95, 3.05, 3.15)] and len(robot.found.obstacles)


def test_a_low_obstacle_before_a_wall_is_not_mistaken_for_part_of_it():
    robot, scene = Robot(), [block(3, size=(0.2, 0.3, 0.3)), wall(4)]
    robot.go(scene, to=2.2)
    assert robot.go(scene, seconds=2) <= 0.8


@pytest.mark.parametrize("to", [0, 2])
def test_one_who_has_walked_off_is_gone_within_a_second_but_not_after_one_frame(to):
    robot = Robot()
    robot.go([PERSON], to=to)
    assert 0.7 * (3 - to) < robot.go([PERSON], seconds=1) <= 3 - to
    assert robot.go() <= 3 - to
    assert robot.go(seconds=0.8) == 10 and robot.found.grid.costs.max() < 100


def test_frames_in_doubt_take_seconds_to_erase_a_sure_obstacle():
    robot = Robot()
    robot.go([PERSON], seconds=0.5)
    assert robot.go([block(3.3, size=(0.3, 0.5, 1.7))], seconds=0.5, in_doubt=True) <= 3
    assert robot.go(seconds=1.5, in_doubt=True) <= 3
    assert robot.go(seconds=2, in_doubt=True) == 10


def test_one_who_steps_in_below_the_picture_ends_the_clearance_at_once():
    robot = Robot()
    assert robot.go(seconds=1) == 10
    assert robot.go([block(0.8, 0.1, (0.3, 0.5, 1.7))]) == 0


def table(x):
    legs = [block(x, y, (0.1, 0.1, 0.25)) for y in (-0.25, 0.25)]
    return [*legs, block(x, size=(0.1, 0.6, 0.5), lift=0.2)]


def test_what_stood_on_legs_before_a_wall_is_forgotten_once_it_has_gone():
    robot = Robot()
    assert 2.7 < robot.go([*table(3), wall(4.5)], seconds=1) <= 3
    assert 4.1 < robot.go([wall(4.5)], seconds=1) <= 4.5


def test_the_allowance_for_a_far_obstacle_shrinks_as_the_robot_comes_nearer():
    robot = Robot(robot_width_m=0.3)
    robot.go(table(8), seconds=1)
    one_leg, remembered = table(8)[1:], robot.costmap.obstacles.points
    front_m = START.inward(remembered[remembered[:, ARCHED] > 0, :2])[:, 0].min()
    assert front_m - 5.3 < robot.go(one_leg, to=5) <= front_m - 5


def test_the_corner_of_a_room_leaves_no_obstacle_on_the_floor():
    classes, camera = ("road", "grass", "wall", "sky"), Pose.of_camera(0.4, 15)
    turned = Pose.on_ground(0, 0, np.pi / 4).then(camera)
    labels = render(INTRINSICS, turned, [wall(2), block(-5, 2.1, (20, 0.2, 5))])[0]
    found = surroundings(Maps(labels, CALM), INTRINSICS, camera, START, names=classes)
    x, y = Pose.on_ground(0, 0, np.pi / 4).outward(found.obstacles).T
    assert np.maximum(x, y).min() > 1.85


def test_a_post_is_passed_without_a_stop():
    robot, post = Robot(), block(3, 0.6, (0.15, 0.15, 2))
    assert min(robot.go([post], to=x) for x in np.arange(0, 3.5, 0.1)) == 10


def test_a_frozen_picture_does_not_carry_an_obstacle_along():
    robot = Robot()
    robot.go([PERSON], seconds=0.5)
    frozen = render(INTRINSICS, CAMERA, [PERSON])[0]
    assert robot.go(to=1, change=lambda labels: frozen, repeated=True) <= 2


def test_a_long_low_obstacle_is_not_taken_for_a_tall_one_that_has_gone():
    robot = Robot()
    slanting = [block(3 + 2 * y, y, (0.2, 0.1, 0.06)) for y in np.arange(-0.3, 1.5, 0.05)]
    robot.go(slanting, to=1.7)
    assert robot.go(slanting, seconds=2) <= 0.8


def test_what_is_hidden_behind_a_nearer_obstacle_is_not_forgotten():
    robot = Robot()
    robot.go([LOW], seconds=0.5)
    robot.go([LOW, wall(2)], seconds=2)
    assert 100 in [robot.cost(x) for x in (2.95, 3.05, 3.15)]


def test_one_who_steps_over_a_low_obstacle_does_not_take_it_along():
    robot = Robot()
    robot.go([LOW], to=2.2)
    robot.go([LOW, PERSON], seconds=1)
    assert 0.6 < robot.go([LOW], seconds=2) <= 0.8
    assert robot.found.clearance.ended_by == "remembered"
