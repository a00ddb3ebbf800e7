"""The environment that lets Fast DDS carry large images. The launch file uses it too."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from sd_seg_ros.support.files import shipped

# The name up to Jazzy, and from Kilted on
PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
# Fast DDS also reads these from the working directory
PROFILE_FILES = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")
RANGE = "ROS_AUTOMATIC_DISCOVERY_RANGE"


def profile_path(environment: Mapping[str, str], name: str = "fastdds") -> Path:
    return shipped("config") / f"{name}{'_localhost' * is_confined(environment)}.xml"


def is_confined(environment: Mapping[str, str]) -> bool:
    by_range = environment.get(RANGE) in ("LOCALHOST", "OFF")
    return by_range or environment.get("ROS_LOCALHOST_ONLY") == "1"


def profile_variables(environment: Mapping[str, str]) -> tuple[str, ...]:
    """Fast DDS 3 renamed its library along with the variable, and warns about the old one."""
    folders = environment.get("LD_LIBRARY_PATH", "").split(os.pathsep)
    renamed = any(any(Path(folder).glob("libfastdds.so*")) for folder in folders if folder)
    return PROFILE_VARIABLES[1:] if renamed else PROFILE_VARIABLES


def profile_environment(environment: Mapping[str, str]) -> dict[str, str]:
    """The variables that select our profile, or none if the user has a profile or transports."""
    chosen = (*PROFILE_VARIABLES, "FASTDDS_BUILTIN_TRANSPORTS")
    if any(map(environment.get, chosen)) or any(map(os.path.exists, PROFILE_FILES)):
        return {}
    return dict.fromkeys(profile_variables(environment), str(profile_path(environment)))


def costmap_environment(environment: Mapping[str, str]) -> dict[str, str]:
    """The variables that swap our usual profile for one that never waits for a slow link."""
    chosen, usual = {**environment, **profile_environment(environment)}, profile_path({}).resolve()
    ours = [name for name in PROFILE_VARIABLES if Path(chosen.get(name, "")).resolve() == usual]
    return dict.fromkeys(ours, str(profile_path({}, "fastdds_costmap")))


def flags_environment(environment: Mapping[str, str]) -> dict[str, str]:
    """The variables that turn off shared memory, whose locks a frozen subscriber can hold.

    There are none if the user has their own profile, or discovery settings that ours would lose.
    """
    given = {name: Path(environment[name]) for name in PROFILE_VARIABLES if environment.get(name)}
    ours = {profile_path({}).resolve(), profile_path({RANGE: "LOCALHOST"}).resolve()}
    if any(path.resolve() not in ours for path in given.values()):
        return {}
    if not (given or profile_environment(environment)):
        return {}
    confined = is_confined(environment) or any("localhost" in path.name for path in given.values())
    if environment.get(RANGE) == "OFF" or (confined and environment.get("ROS_STATIC_PEERS")):
        return {}
    path = profile_path({RANGE: "LOCALHOST"} if confined else {}, "fastdds_flags")
    added = dict.fromkeys([*given, *profile_variables(environment)], str(path))
    if confined:  # ROS would add shared memory again, so the profile does the confining
        added[RANGE] = "SYSTEM_DEFAULT"
        if "ROS_LOCALHOST_ONLY" in environment:
            added["ROS_LOCALHOST_ONLY"] = "0"
    return added


def private_network() -> dict[str, str]:
    """An environment whose nodes stay on this machine, away from the user's ROS domain.

    The demo's velocity commands must never reach a robot.
    """
    domains = [str(domain) for domain in range(50, 100)]
    domains = [domain for domain in domains if domain != os.environ.get("ROS_DOMAIN_ID")]
    return {
        "ROS_DOMAIN_ID": domains[os.getpid() % len(domains)],
        RANGE: "LOCALHOST",
        "ROS_STATIC_PEERS": "",
        "ROS_DISCOVERY_SERVER": "",
        # Only Humble needs the older switch, and later releases warn about it.
        **({"ROS_LOCALHOST_ONLY": "1"} if os.environ.get("ROS_DISTRO") == "humble" else {}),
    }
