import json
import subprocess
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
import pytest

from sd_seg_ros import InputError, Segmenter
from sd_seg_ros.inference.agreement import Agreement
from sd_seg_ros.media.images import write_image
from sd_seg_ros.network.weights import save_model
from sd_seg_ros.support.street import draw_street
from support.commands import ROOT, SD_SEG, sd_seg
from support.models import random_model


def run_exported(path, rgb):
    session = onnxruntime.InferenceSession(path)
    values = session.run(None, {"image": rgb.transpose(2, 0, 1)[None] / np.float32(255)})
    outputs = session.get_outputs()
    assert [list(each.shape) for each in values] == [each.shape for each in outputs]
    return SimpleNamespace(**{o.name: v[0] for o, v in zip(outputs, values, strict=True)})


@pytest.mark.parametrize(("name", "passes"), [("sprint-2", 10), ("lite-1", 3), ("vista_fast-1", 4)])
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


def test_the_segmenter_takes_an_export_as_it_takes_weights(capsys, tmp_path):
    save_model(random_model(), weights := tmp_path / "tiny.safetensors")
    sd_seg(capsys, "export", "-o", path := tmp_path / "a.onnx", "--model", weights, "--passes", 3)
    exported, reference = Segmenter(path), Segmenter(weights, 3, "cpu", "reference")
    rgb = draw_street(1, (56, 72))
    assert Agreement.of(exported(rgb), reference(rgb)).holds
    assert (exported.passes, exported.classes) == (3, reference.classes)
    assert exported.fingerprint == reference.fingerprint
    with pytest.raises(InputError, match="no class probabilities"):
        Segmenter(path, probabilities=True)
    again = sd_seg(capsys, "export", "-o", tmp_path / "b.onnx", "--model", path)
    assert again.status == 2 and "export" in again.err


def test_what_a_model_cannot_give_is_left_out(capsys, tmp_path):
    save_model(random_model(), tmp_path / "uncalibrated.safetensors")
    model = ("--model", tmp_path / "uncalibrated.safetensors")
    sd_seg(capsys, "export", "-o", tmp_path / "a.onnx", *model, "--passes", 1)
    exported = run_exported(tmp_path / "a.onnx", draw_street(0, (56, 72)))
    assert list(vars(exported)) == ["labels", "confidence", "entropy", "features"]


def test_an_export_is_run_and_calibrated_without_torch(capsys, tmp_path, site, street, monkeypatch):
    for index, rgb in enumerate([*street[:100], 0 * street[0]]):
        write_image(tmp_path / f"in/{index}.bmp", rgb)
    few = ("run", tmp_path / "in", "--frames", "98:")
    sd_seg(capsys, "export", "-o", path := tmp_path / "a.onnx", "--calibration", site)
    sd_seg(capsys, *few, "--calibration", site, "-o", tmp_path / "torch")
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "test/support/no_torch"))

    def without_torch(*args):
        return subprocess.run([*SD_SEG, *map(str, args)], capture_output=True, text=True)

    def rows(name):
        return list(map(json.loads, (tmp_path / name / "frames.jsonl").read_text().splitlines()))

    assert "needs torch" in without_torch(*few, "--seed", 77, "-o", tmp_path / "none").stderr
    for backend in ("openvino", "onnxruntime"):
        done = without_torch(*few, "--model", path, "--backend", backend, "-o", tmp_path / backend)
        assert done.returncode == 0, done.stderr
        for ours, theirs in zip(rows(backend), rows("torch"), strict=True):
            assert ours["reasons"] == theirs["reasons"]
            assert ours["risk"] == pytest.approx(theirs["risk"], rel=0.1)
    done = without_torch("calibrate", tmp_path / "in", "--model", path, "-o", tmp_path / "new.yaml")
    assert done.returncode == 0 and "100 frames. Thresholds" in done.stdout, done.stderr
    assert (
        "exported"
        in without_torch(*few, "--calibration", tmp_path / "new.yaml", "-o", tmp_path / "b").stderr
    )

    write_image(tmp_path / "wide.png", street[0][:150])
    (tmp_path / "cut.onnx").write_bytes(path.read_bytes()[:5000])
    for flags, cause in (
        (["--model", path], "export it with --size 480x150"),
        (["--model", path, "--passes", 3], "10 passes built in"),
        (["--model", tmp_path / "cut.onnx"], "cannot read"),
    ):
        assert (
            cause
            in sd_seg(
                capsys, "run", tmp_path / "wide.png", "-o", tmp_path / "c", "--overwrite", *flags
            ).err
        )


def test_an_export_refuses_other_passes_and_any_damaged_byte(capsys, tmp_path):
    sd_seg(capsys, "export", "-o", path := tmp_path / "a.onnx", "--passes", 4)
    assert Segmenter(path).passes == Segmenter(path, passes=4).passes == 4
    with pytest.raises(InputError, match="4 passes built in"):
        Segmenter(path, passes=10)
    whole = path.read_bytes()
    for place in np.random.default_rng(0).integers(len(whole), size=20):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        with pytest.raises(InputError, match="damaged"):
            Segmenter(path)
