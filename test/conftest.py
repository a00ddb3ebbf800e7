import os
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import Phase, settings

from sd_seg_ros import Segmenter
from sd_seg_ros.calibration.fitting import fit_calibration
from sd_seg_ros.inference.choosing import timing_file
from sd_seg_ros.media.images import read_image
from sd_seg_ros.safety.scores import Judge
from sd_seg_ros.support.files import write_atomically
from sd_seg_ros.tools.simulation.drive import clean_drive

# No shrinking: where an example runs a network, it takes minutes.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, phases=[Phase.generate]
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """With SD_SEG_NO_SKIPS, as in CI, a test may skip only for lack of a GPU or of Nav2."""
    report = yield
    excused = re.search("GPU|Nav2", str(report.longrepr))
    if report.skipped and os.environ.get("SD_SEG_NO_SKIPS") and not excused:
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session", autouse=True)
def slow_machine():
    """`auto` takes `sprint` in the tests, however fast this machine is."""
    for cores in range(1, os.cpu_count() + 1):
        write_atomically(timing_file("vista_fast", cores), b"1.0")


@pytest.fixture(scope="session")
def camvid():
    if not os.environ.get("CAMVID_DIR"):
        pytest.skip("needs CamVid: set CAMVID_DIR")
    return Path(os.environ["CAMVID_DIR"])


@pytest.fixture(scope="session")
def sprint():
    """Numbered, like every model on whose weights a test depends: bare names move on."""
    return Segmenter("sprint-2", device="cpu")


@pytest.fixture(scope="session")
def vista_fast():
    return Segmenter("vista_fast-1", device="cpu")


@pytest.fixture(scope="session")
def road_and_box(camvid):
    """A real, clear road; the same with a crate on it, about 3 m ahead; and where that is."""
    clear = read_image(camvid / "val/0016E5_08059.png")
    blocked, crate = clear.copy(), np.s_[270:325, 205:270]
    blocked[crate] = (40, 90, 170)
    blocked[270:282, 205:270] = (70, 125, 205)
    blocked[292:320:9, 211:264] = (15, 35, 80)
    return clear, blocked, crate


@pytest.fixture(scope="session")
def street():
    return list(clean_drive(120))


@pytest.fixture(scope="session")
def site(sprint, street, tmp_path_factory):
    """A calibration file for the drawn street."""
    path = tmp_path_factory.mktemp("site") / "site.yaml"
    fit_calibration(sprint, street, 0.05).calibration.save(path)
    return path


@pytest.fixture(scope="session")
def calm_frames(site, street):
    """The frames of the street that lie furthest below every threshold."""
    segmenter = Segmenter(calibration=site, device="cpu")
    judge = Judge(segmenter)
    return sorted(street[:40], key=lambda rgb: judge(rgb, segmenter(rgb)).risk)[:6]
