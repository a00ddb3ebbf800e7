from pathlib import Path

import pytest

from sd_seg_ros.ros.transport import (
    PROFILE_VARIABLES,
    costmap_environment,
    flags_environment,
    private_network,
    profile_environment,
)


@pytest.mark.parametrize(
    ("environment", "file"),
    [
        ({}, "fastdds.xml"),
        ({"ROS_LOCALHOST_ONLY": "0"}, "fastdds.xml"),
        ({"ROS_LOCALHOST_ONLY": "1"}, "fastdds_localhost.xml"),
        ({"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}, "fastdds_localhost.xml"),
    ],
)
def test_the_profile_keeps_a_confined_ros_confined(environment, file):
    added = profile_environment(environment)
    assert [added[name].rpartition("/")[2] for name in PROFILE_VARIABLES] == [file, file]


@pytest.mark.parametrize("variable", PROFILE_VARIABLES)
def test_the_users_own_profile_stays(variable):
    assert profile_environment({variable: "mine.xml"}) == {}


def test_so_does_one_in_the_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "DEFAULT_FASTRTPS_PROFILES.xml").touch()
    assert profile_environment({}) == {}


def test_the_demos_domain_is_never_the_users(monkeypatch):
    for domain in map(str, range(102)):
        monkeypatch.setenv("ROS_DOMAIN_ID", domain)
        assert private_network()["ROS_DOMAIN_ID"] != domain


@pytest.mark.parametrize(
    ("environment", "file"),
    [
        ({}, "fastdds_flags.xml"),
        (profile_environment({}), "fastdds_flags.xml"),  # as the launch file sets it
        ({"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}, "fastdds_flags_localhost.xml"),
        (profile_environment({"ROS_LOCALHOST_ONLY": "1"}), "fastdds_flags_localhost.xml"),
        ({PROFILE_VARIABLES[0]: "mine.xml"}, None),
        ({"ROS_AUTOMATIC_DISCOVERY_RANGE": "OFF"}, None),
        ({"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_STATIC_PEERS": "base"}, None),
    ],
)
def test_the_flags_profile_reaches_as_far_as_the_users_discovery(environment, file):
    added = flags_environment(environment)
    assert added[PROFILE_VARIABLES[1]].endswith(f"/{file}") if file else added == {}


def test_the_users_choice_of_transports_is_left_alone():
    environment = {"FASTDDS_BUILTIN_TRANSPORTS": "LARGE_DATA"}
    assert profile_environment(environment) == flags_environment(environment) == {}


def test_the_costmap_never_waits_for_a_link_unless_the_profile_is_the_users():
    for environment in ({}, profile_environment({})):  # by hand, and from the launch file
        (path,) = set(costmap_environment(environment).values())
        assert "<non_blocking_send>true" in Path(path).read_text()
    assert costmap_environment({PROFILE_VARIABLES[0]: "mine.xml"}) == {}
    assert costmap_environment({"ROS_LOCALHOST_ONLY": "1"}) == {}
