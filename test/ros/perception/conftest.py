"""One node for all tests that leave it as they found it. Starting a node takes seconds."""

import pytest

from support.commands import ROOT
from support.rig import sabotaged_rig


@pytest.fixture(scope="package")
def order(tmp_path_factory):
    """The file that tells the shared node's engine how to misbehave."""
    return tmp_path_factory.mktemp("sabotage") / "order"


@pytest.fixture(scope="package")
def node(site, order):
    """It starts with a float for an integer and a misspelt name, which one test looks for."""
    parameters = {"calibration": site, "passes": 10.0, "safety.hold_s": 0, "safety.max_age": 3}
    with sabotaged_rig(
        order, parameters, ["--params-file", ROOT / "config/perception.yaml"]
    ) as rig:
        yield rig


@pytest.fixture(scope="module")
def shared_rig(node, request):
    """The node with the test module's `PARAMETERS`."""
    with node.parameters(getattr(request.module, "PARAMETERS", {})):
        yield node
        node.disconnect_camera()
        node.stop_listening()
