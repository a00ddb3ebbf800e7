"""The real backbone: what it computes, and how it gets onto a machine."""

import logging
import os
import socket
import subprocess
from dataclasses import replace

import pytest
import safetensors.torch
import timm
import torch

from sd_seg_ros import InputError, Segmenter
from sd_seg_ros.inference.choosing import best_model, timing_file
from sd_seg_ros.inference.options import SegmenterOptions
from sd_seg_ros.network.backbone import Backbone
from sd_seg_ros.network.pretrained import BACKBONES, FOLDER_VARIABLE
from support.commands import SD_SEG, sd_seg

SMALL = BACKBONES["dinov2-small"]


@torch.no_grad()
def test_it_gives_what_timm_does():
    whole = timm.create_model(SMALL.timm_name, num_classes=0, dynamic_img_size=True).eval()
    whole.load_state_dict(safetensors.torch.load(SMALL.read()))
    images = torch.randn(2, 3, 4 * 14, 7 * 14, generator=torch.Generator().manual_seed(0))
    expected = whole.forward_intermediates(images, indices=[3, 11], norm=True)[1]
    backbone = Backbone("dinov2-small", 14, (4, 12)).eval()
    torch.testing.assert_close(backbone(images), torch.cat(expected, 1), atol=2e-3, rtol=1e-3)
    assert not backbone.state_dict() and not list(backbone.parameters())


@pytest.mark.newest_only
def test_fetch_fills_a_folder_for_a_robot_and_mends_a_damaged_copy(capsys, tmp_path, vista_fast):
    def load():
        return Segmenter("vista_fast-1", device="cpu", backbone_dir=tmp_path)

    with pytest.raises(InputError, match=r"holds no vit_small.*sd-seg fetch -o DIR"):
        load()
    assert sd_seg(capsys, "fetch", "vista_fast", "-o", tmp_path).status == 0
    (copy,) = tmp_path.iterdir()
    os.truncate(copy, 10_000_000)
    with pytest.raises(InputError, match="is damaged"):
        load()
    sd_seg(capsys, "fetch", "-o", tmp_path)
    copy.rename(tmp_path / "model.safetensors")  # as a browser saves it
    assert load().model.fingerprint == vista_fast.model.fingerprint
    assert "nothing to fetch" in sd_seg(capsys, "fetch", "sprint").out


def test_auto_takes_vista_fast_on_a_gpu_and_never_downloads(
    tmp_path, monkeypatch, caplog, vista_fast
):
    caplog.set_level(logging.INFO, "sd_seg_ros")
    on_gpu = SegmenterOptions(device="cuda:0", backend="torch")
    assert best_model(on_gpu) == "vista_fast"
    replace(vista_fast.calibration, model="vista_fast-1").save(site := tmp_path / "site.yaml")
    assert Segmenter(calibration=site, device="cpu").has_unknown

    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path))
    assert best_model(on_gpu) == "sprint" and "sd-seg fetch" in caplog.text
    with pytest.raises(InputError, match="auto never downloads: run `sd-seg fetch vista_fast-1`"):
        Segmenter(calibration=site, device="cpu")


@pytest.mark.parametrize(
    ("seconds", "cameras", "passes", "expected"),
    [
        (0.1, 1, 10, "vista_fast"),
        (0.2, 1, 10, "sprint"),
        (0.1, 2, 10, "sprint"),
        (0.1, 1, 64, "sprint"),
    ],
)
def test_on_a_cpu_auto_takes_the_best_that_keeps_up(seconds, cameras, passes, expected, vista_fast):
    timing_file("vista_fast", threads := 1000).write_text(str(seconds))
    options = SegmenterOptions(passes=passes, device="cpu", backend="openvino", threads=threads)
    assert best_model(options, cameras) == expected


@pytest.mark.newest_only
def test_auto_times_the_model_once(caplog):
    caplog.set_level(logging.INFO, "sd_seg_ros")
    threads = os.cpu_count() + 1  # for which conftest.py has stored no time
    first, second = (Segmenter(device="cpu", threads=threads).source for _ in range(2))
    keeps_up = float(timing_file("vista_fast", threads).read_text()) <= 0.15
    assert first == second and first.startswith("vista_fast" if keeps_up else "sprint")
    assert caplog.text.count("timing vista_fast") == 1


@pytest.mark.newest_only
def test_with_no_network_the_node_says_that_it_waits_and_then_what_to_copy(tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))  # and never listens
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{deaf.getsockname()[1]}", "NO_PROXY": "127.0.0.1"}
        environment = {k: v for k, v in os.environ.items() if not k.startswith(("HF_", "SD_SEG_"))}
        done = subprocess.run(
            [*SD_SEG, "node", "--ros-args", "-p", "model:=vista_fast"],
            env=environment | hub | {"HF_HOME": str(tmp_path)},
            capture_output=True,
            text=True,
            timeout=180,
        )
    waits, _, failure = done.stderr.partition("error: cannot download")
    assert done.returncode == 2 and "downloading the backbone" in waits
    assert "sd-seg fetch -o DIR" in failure and "backbone_dir" in failure
