from sd_seg_ros import Segmenter
from sd_seg_ros.ros.perception.shapes import LASTING_FRAMES, Shapes
from sd_seg_ros.support.street import draw_street
from support.models import random_model


def test_a_stray_shape_is_not_compiled_for_but_one_that_lasts_is(caplog):
    shapes, segmenter = Shapes(), Segmenter(random_model(), 2, "cpu")
    usual, odd = (56, 72), (40, 100)
    for size in (usual, odd) * LASTING_FRAMES:
        assert shapes.ready(segmenter, size)(draw_street(1, size)).labels.shape == size
    assert not segmenter.is_prepared(odd)
    assert "another shape has come: 100x40" in caplog.text
    assert [shapes.ready(segmenter, odd) for _ in range(LASTING_FRAMES)][-1] is segmenter
    assert shapes.usual == odd and segmenter.is_prepared(odd)
