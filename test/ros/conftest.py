import gc
import os

import pytest
import rclpy
from rclpy.signals import SignalHandlerOptions

from sd_seg_ros.ros.transport import PROFILE_VARIABLES, profile_environment


@pytest.fixture(scope="session", autouse=True)
def ros():
    """Our cameras get the Fast DDS profile. The nodes must apply it by themselves."""
    os.environ.update(profile_environment(os.environ))
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    first = rclpy.create_node("tests")  # the first node reads the profile
    for name in PROFILE_VARIABLES:
        os.environ.pop(name, None)
    gc.collect()
    gc.freeze()  # a full collection in this process would pass for silence from a node
    yield
    first.destroy_node()
    rclpy.try_shutdown()


@pytest.fixture
def rig(shared_rig):
    """The module's `shared_rig`. Left streaming, it would slow tests with a node of their own."""
    yield shared_rig
    shared_rig.stop_stream()
