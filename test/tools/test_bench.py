"""That the benchmarks measure the right things. How fast anything is, is no test's business."""

import json
import subprocess

import pytest

from sd_seg_ros.inference.agreement import Agreement
from sd_seg_ros.network.presets import PRESETS
from sd_seg_ros.network.weights import save_model
from support.commands import SD_SEG, sd_seg
from support.models import random_model


def test_all_contenders_compute_the_same(capsys, tmp_path):
    model = tmp_path / "tiny.safetensors"
    save_model(random_model(PRESETS["sprint"]), model)
    flags = ("--passes", 1, "--passes", 3, "--size", "72x56", "--rounds", 1, "--no-memory")
    outcome = sd_seg(
        capsys, "bench", "--model", model, "--device", "cpu", *flags, "-o", tmp_path / "out"
    )
    assert outcome.status == 0 and "| plain openvino " in outcome.out
    rows = json.loads((tmp_path / "out/bench.json").read_text())["rows"]
    engines = ["ours", "reference", "plain onnxruntime", "plain openvino"]
    assert [(row["passes"], row["engine"]) for row in rows] == [
        (t, e) for t in (1, 3) for e in engines
    ]
    for row in rows[:3] + rows[4:7]:  # plain OpenVINO may choose bfloat16
        assert Agreement(**row["agreement"]).holds, row
    assert rows[7]["agreement"]["entropy_error"] < 0.03
    assert rows[4]["speedup"] == pytest.approx(rows[5]["median_ms"] / rows[4]["median_ms"])
    one, three = rows[0]["stages"], rows[4]["stages"]
    assert "percent_of_peak" in outcome.out and min(three.values()) > 0
    assert one["giga_multiply_adds"] < three["giga_multiply_adds"] < 2 * one["giga_multiply_adds"]
    assert (tmp_path / "out/bench.png").stat().st_size > 5000


def test_an_exported_model_is_measured_with_a_camera_as_fast_as_its_calls(capsys, tmp_path):
    assert sd_seg(capsys, "export", "-o", tmp_path / "seg.onnx", "--size", "640x480").status == 0
    flags = ["--top", "--json", "--size", "640x480", "--output-size", "model", "--seconds", "1"]
    flags += ["--model", tmp_path / "seg.onnx"]
    done = subprocess.run([*SD_SEG, "bench", *flags], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    (row,) = json.loads(done.stdout)["rows"]
    assert 0 < row["rate_hz"] <= row["camera_hz"] and row["first_result_s"] > 0


def test_the_node_is_measured_from_outside():
    flags = ["--costmap", "--json", "--size", "640x480", "--rate", "5", "--seconds", "2"]
    done = subprocess.run([*SD_SEG, "bench", *flags], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    alone, row = json.loads(done.stdout)["rows"]
    assert "costmap_hz" not in alone and row["costmap_hz"] > 0 and row["cpu_ms"] > 0
    assert 0 < row["p50_ms"] <= row["p99_ms"] and row["memory_mb"] > 100
    assert 2 * row["rate_hz"] + row["dropped"] == pytest.approx(2 * row["camera_hz"])
    assert row["camera_hz"] == pytest.approx(5, abs=1)
