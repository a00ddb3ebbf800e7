import logging
import math
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from sd_seg_ros import InputError, Segmenter
from sd_seg_ros.inference import devices
from sd_seg_ros.inference.engines.onnx_sessions import GPU_PROVIDERS, provider_settings
from sd_seg_ros.segmentation import MAPS, resize_frame, working_size
from sd_seg_ros.support.street import draw_street
from support.models import random_model

MODEL, FRAME = random_model(), draw_street(1, (56, 72))


def segmenter(passes=6, **options):
    return Segmenter(MODEL, passes, "cpu", "torch", **options)


@settings(max_examples=25)
@given(st.integers(1, 300), st.floats(1 / 15, 15))
def test_any_frame_gets_maps_of_its_size_and_in_range(height, aspect):
    width = max(1, round(height * aspect))
    height = min(height, 16 * width)
    out = segmenter()(np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8))
    assert [getattr(out, name).shape for name in MAPS] == [(height, width)] * 4
    assert [getattr(out, name).dtype for name in MAPS] == ["uint8", *["float32"] * 3]
    assert out.labels.max() < 5 and out.confidence.min() >= 0.199 and out.confidence.max() <= 1
    assert (out.epistemic >= 0).all() and (out.epistemic <= out.entropy + 1e-5).all()


@pytest.mark.parametrize(
    ("frame", "expected"),
    [((480, 640), (360, 480)), ((1080, 1920), (312, 552)), ((64, 48), (480, 360))],
)
def test_a_frame_is_scaled_to_the_training_area(frame, expected):
    assert working_size(frame, (360, 480)) == expected


def test_shrinking_averages_fine_stripes_away():
    stripes = np.zeros((1080, 1920, 3), np.uint8)
    stripes[:, ::2] = 200
    assert (resize_frame(stripes, (312, 552)) == 100).all()


def test_fixed_masks_repeat_and_fresh_ones_do_not():
    def twice(**options):
        each = segmenter(**options)
        return each(FRAME).epistemic, each(FRAME).epistemic

    fixed, fresh = twice(), twice(sampling="fresh")
    assert (fixed[0] == fixed[1]).all() and (fixed[0] == twice()[0]).all()
    assert (fixed[0] != twice(seed=1)[0]).any()
    assert (fresh[0] != fresh[1]).any() and (fresh[1] == twice(sampling="fresh")[1]).all()


def test_one_pass_is_the_whole_network():
    one = segmenter(1)
    logits = MODEL.network(MODEL.normalise(torch.from_numpy(FRAME).permute(2, 0, 1))[None])
    expected = (logits[0] / MODEL.temperature).softmax(0).amax(0)
    np.testing.assert_allclose(one(FRAME).confidence, expected, atol=1e-4)
    assert not one.has_epistemic and not one(FRAME).epistemic.any()
    assert math.isnan(one(FRAME).novelty)  # this model has no calibration


@pytest.mark.parametrize("backend", ["reference", "torch", "openvino"])
def test_views_and_read_only_frames_are_fine(backend):
    bgr = FRAME[:, :, ::-1].copy()
    bgr.flags.writeable = False
    each = Segmenter(MODEL, 2, "cpu", backend)
    assert (each(bgr[:, :, ::-1]).entropy == each(FRAME).entropy).all()


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (FRAME / 255, "uint8 RGB"),
        (FRAME[:, :, 0], "uint8 RGB"),
        (FRAME.tolist(), "NumPy array"),
        (FRAME[:0], "empty"),
        (np.broadcast_to(FRAME[:1, :1], (30000, 30000, 3)), "8K"),
    ],
)
def test_a_bad_frame_is_refused(frame, cause):
    with pytest.raises(InputError, match=cause):
        segmenter()(frame)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"passes": 0}, "passes must be 1 to 256, got 0"),
        ({"passes": True}, "passes must be 1 to 256, got True"),
        ({"model": "lighte"}, "no model 'lighte'.*lite"),
        ({"backend": "tensorrt"}, "backend must be one of"),
        ({"backend": "openvino", "sampling": "fresh"}, "needs sampling fixed"),
        ({"device": "gpu"}, "device must be"),
        ({"calibration": "absent.yaml"}, "cannot read absent.yaml"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        Segmenter(**options)


def test_without_a_usable_gpu(monkeypatch, tmp_path, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(devices, "PCI_DEVICES", tmp_path)
    monkeypatch.setattr(devices, "NVIDIA_SIGNS", [])
    caplog.set_level(logging.INFO, "sd_seg_ros")
    with pytest.raises(InputError, match="device is cuda, but torch"):
        Segmenter(device="cuda")
    assert Segmenter().model.name.startswith("sprint-")
    assert "openvino engine on cpu" in caplog.text and "NVIDIA" not in caplog.text

    (tmp_path / "0000:01:00.0").mkdir()
    (tmp_path / "0000:01:00.0/vendor").write_text("0x10de\n")
    assert Segmenter().device.type == "cpu" and "has NVIDIA hardware, but torch" in caplog.text


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a CUDA GPU to be absent")
def test_a_gpu_that_is_listed_but_cannot_compute_gives_way_to_the_cpu(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(devices, "NVIDIA_SIGNS", [Path("/")])
    assert devices.device_name("auto") == "cpu" and "cannot compute on that GPU" in caplog.text
    with pytest.raises(InputError, match="the last GPU here is cuda:0"):
        devices.device_name("cuda:1")


def test_tensorrt_keeps_each_graphs_engines_apart():
    first, again, retrained = (
        dict(provider_settings(list(GPU_PROVIDERS), graph, 1)) for graph in (b"a", b"a", b"b")
    )
    assert first == again and first[GPU_PROVIDERS[0]] != retrained[GPU_PROVIDERS[0]]
    assert [each["device_id"] for each in first.values()] == [1, 1]
