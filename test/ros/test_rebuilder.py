from sd_seg_ros import Segmenter
from sd_seg_ros.ros.rebuilder import LASTING_FRAMES, Rebuilder
from support.models import random_model


def test_a_stray_shape_is_not_compiled_for_but_one_that_lasts_is(caplog):
    engines, usual, odd = Rebuilder(Segmenter(random_model(), 2, "cpu")), (56, 72), (40, 100)
    backends = [engines.ready_for(size).backend for size in (usual, odd) * LASTING_FRAMES]
    assert backends == ["openvino", "torch"] * LASTING_FRAMES
    assert "a frame of 100x40 follows those of 72x56" in caplog.text
    assert [engines.ready_for(odd) for _ in range(LASTING_FRAMES)][-1] is engines.segmenter
    assert engines.frame_size == odd and engines.segmenter.is_prepared(odd)
