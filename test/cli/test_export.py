import json
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
import pytest

from sd_seg_ros import Segmenter
from sd_seg_ros.inference.agreement import Agreement
from sd_seg_ros.network.weights import save_model
from sd_seg_ros.simulation.street import draw_street
from support.commands import sd_seg
from support.models import random_model


def run_exported(path, rgb):
    session = onnxruntime.InferenceSession(path)
    values = session.run(None, {"image": rgb.transpose(2, 0, 1)[None] / np.float32(255)})
    outputs = session.get_outputs()
    assert [list(each.shape) for each in values] == [each.shape for each in outputs]
    return SimpleNamespace(**{o.name: v[0] for o, v in zip(outputs, values, strict=True)})


@pytest.mark.parametrize(("name", "passes"), [("sprint", 10), ("lite", 3), ("vista_fast", 4)])
def test_onnx_runtime_agrees_with_the_reference(capsys, tmp_path, name, passes):
    path = tmp_path / "model.onnx"
    command = ("export", "-o", path, "--model", name, "--passes", passes, "--size", "1280x720")
    assert "1x3x312x552" in sd_seg(capsys, *command).out
    model = onnx.load(path)
    onnx.checker.check_model(model, full_check=True)
    assert {node.domain for node in model.graph.node} == {""} and not model.functions
    casts = {node.attribute[0].i for node in model.graph.node if node.op_type == "Cast"}
    assert not casts & {onnx.TensorProto.UINT8, onnx.TensorProto.DOUBLE}

    reference, rgb = Segmenter(name, passes, "cpu", "reference"), draw_street(2, (312, 552))
    exported, expected = run_exported(path, rgb), reference(rgb)
    assert hasattr(exported, "unknown") == reference.has_unknown
    assert Agreement.of(exported, expected).holds, Agreement.of(exported, expected)
    assert exported.confidence == pytest.approx(expected.confidence, abs=1e-3)
    assert exported.novelty == pytest.approx(expected.novelty, rel=1e-3)
    described = json.loads(model.metadata_props[0].value)
    assert described["classes"] == reference.classes
    assert described["thresholds"]["novelty"] == reference.calibration.thresholds.novelty
    assert "--overwrite" in sd_seg(capsys, *command).err


def test_what_a_model_cannot_give_is_left_out(capsys, tmp_path):
    save_model(random_model(), tmp_path / "uncalibrated.safetensors")
    model = ("--model", tmp_path / "uncalibrated.safetensors")
    sd_seg(capsys, "export", "-o", tmp_path / "a.onnx", *model, "--passes", 1)
    exported = run_exported(tmp_path / "a.onnx", draw_street(0, (56, 72)))
    assert list(vars(exported)) == ["labels", "confidence", "entropy"]
