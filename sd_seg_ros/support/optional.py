"""The packages that an installation may lack, and how to get each of them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from sd_seg_ros.support.errors import InputError

ROS_ADVICE = (
    "ROS 2: source its setup.bash, or install this package's `ros` extra in a virtual environment"
)
BAG_ADVICE = "a bag library: pip install rosbags zstandard"
ADVICE = {
    "torch": "torch: install it, or name a .onnx file from `sd-seg export`",
    "rclpy": ROS_ADVICE,
    "rosbags": BAG_ADVICE,
    "zstandard": BAG_ADVICE,
}


def installed(*packages: str) -> bool:
    """Whether all of them can be found. Nothing is imported."""
    return all(map(find_spec, packages))


def require(feature: str, *packages: str) -> None:
    """Refuses a feature whose packages are missing, before any work is done."""
    for package in packages:
        if not installed(package):
            raise _missing(feature, package)


@contextmanager
def needed_for(feature: str) -> Iterator[None]:
    """Turns a failed import into an `InputError` that says what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise _missing(feature, str(error.name).partition(".")[0]) from error


def _missing(feature: str, package: str) -> InputError:
    package = "rclpy" if package.endswith(("_msgs", "_srvs", "_interfaces")) else package
    advice = ADVICE.get(package, f"{package}: pip install {package}")
    return InputError(f"{feature} needs {advice}")
