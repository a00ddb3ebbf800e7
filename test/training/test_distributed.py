import json
import subprocess
import sys

import pytest

from sd_seg_ros import Segmenter
from support.commands import ROOT


def test_two_processes_share_a_run(toy_data, tmp_path):
    (tmp_path / "small.yaml").write_text("batch_size: 4\ncrop_size: 64\nwarmup_steps: 2\n")
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    fit = ["fit", "--data", toy_data, "-o", tmp_path / "run", "--recipe", tmp_path / "small.yaml"]
    script = ROOT / "test/support/watched_fit.py"
    done = subprocess.run(
        [*torchrun, script, tmp_path, *fit, "--steps=4", "--device=cpu"],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Wrote") == 1
    assert Segmenter(tmp_path / "run/model.safetensors").calibration.frames == 102

    first, second = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in (0, 1))
    assert len(first) == 4
    for ours, theirs in zip(first, second, strict=True):
        assert ours["samples"] == theirs["samples"] == 2 and ours["pixels"] != theirs["pixels"]
        assert (ours["loss"], ours["weights"]) == (theirs["loss"], theirs["weights"])
    assert first[0]["weights"] != pytest.approx(first[-1]["weights"])
