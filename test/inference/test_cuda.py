from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from sd_seg_ros import Segmenter
from sd_seg_ros.inference.agreement import Agreement
from sd_seg_ros.inference.engines.torch_engine import TorchEngine
from sd_seg_ros.inference.tree import PassTree
from sd_seg_ros.support.street import draw_street

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.mark.parametrize("passes", [1, 10, 256])
@pytest.mark.parametrize("name", ["lite", "medium", "sprint", "vista", "vista_fast"])
def test_the_captured_graph_agrees_with_the_reference_frame_after_frame(name, passes, caplog):
    ours = Segmenter(name, passes, "cuda")
    reference = ours.with_passes(passes, "reference")
    for time_s in (3, 40):
        frame = draw_street(time_s)
        agreement = Agreement.of(ours(frame), reference(frame))
        assert agreement.holds, agreement
    assert "cannot capture" not in caplog.text and "using float32" not in caplog.text


def test_the_engine_still_works_after_a_capture_has_failed(monkeypatch, caplog):
    forward = PassTree.forward
    # Reading a value back is not allowed during a capture.
    monkeypatch.setattr(PassTree, "forward", lambda t, x: (x.sum().item(), forward(t, x))[1])
    segmenter, frame = Segmenter("sprint", 10, "cuda", "reference"), draw_street(3)
    engine = TorchEngine(
        segmenter.model, segmenter.masks, (360, 480), segmenter.device, capture=True
    )
    assert not engine.captured and "cannot capture" in caplog.text
    assert (engine(frame).labels.numpy() == segmenter(frame).labels).mean() >= 0.99


def test_one_engine_serves_while_another_is_captured(caplog):
    first, frame = Segmenter("sprint", 10, "cuda"), draw_street(3)
    expected = first(frame)
    with ThreadPoolExecutor(1) as builder:
        built = builder.submit(first.with_passes(7).prepare, frame.shape[:2])
        while not built.done():
            assert Agreement.of(first(frame), expected).holds
        built.result()
    assert "cannot capture" not in caplog.text
