"""A pytest plugin that keeps a run away from the user's ROS and home, and its workers apart.

With `-n auto`, each worker gets its own cores and ROS domain. All share one cache of compiled
graphs, which is empty when the run starts.
"""

import fcntl
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from sd_seg_ros.ros.transport import private_network

MAX_WORKERS = 4  # each can take 3 GB
CORES = sorted(os.sched_getaffinity(0))
IS_WORKER = "PYTEST_XDIST_WORKER" in os.environ
WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
WORKERS = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1))
OWN_CORES = CORES[WORKER % len(CORES) :: WORKERS]


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    return min(MAX_WORKERS, len(CORES))


def pytest_load_initial_conftests(early_config):
    """Runs before torch and ROS are imported, since they read the cores and the environment once.

    Workers, and the nodes that tests start, inherit what the first process sets.
    """
    if not IS_WORKER:
        scratch = tempfile.mkdtemp(prefix="sd_seg_test_")
        early_config.add_cleanup(lambda: shutil.rmtree(scratch, ignore_errors=True))
        cache = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache")).expanduser()
        os.environ.setdefault("HF_HOME", str(cache / "huggingface"))  # download the backbone once
        os.environ.setdefault("SD_SEG_TEST_DOMAIN", str(_first_domain()))
        os.environ.update(private_network(), XDG_CACHE_HOME=scratch, ROS_LOG_DIR=scratch)
        os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"  # Humble always checks the fields of messages
    os.environ["ROS_DOMAIN_ID"] = str(int(os.environ["SD_SEG_TEST_DOMAIN"]) + WORKER)
    os.sched_setaffinity(0, OWN_CORES)


def _first_domain():
    """Avoids the user's domain, and those from 50 on, which the demo and the benchmarks take."""
    users = int(os.environ.get("ROS_DOMAIN_ID") or 0)
    firsts = [n for n in range(10, 50, MAX_WORKERS) if not n <= users < n + MAX_WORKERS]
    return firsts[os.getpid() % len(firsts)]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """A test that is marked `alone` gets every core, while the other workers wait."""
    alone = item.get_closest_marker("alone")
    with Path(os.environ["ROS_LOG_DIR"], "cores.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
        os.sched_setaffinity(0, CORES if alone else OWN_CORES)
        try:
            return (yield)
        finally:
            fcntl.flock(lock, fcntl.LOCK_UN)  # a forked child may keep the file open
