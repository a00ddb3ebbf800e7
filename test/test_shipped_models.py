"""The shipped weights, on real frames."""

import pytest

from sd_seg_ros import Segmenter
from sd_seg_ros.inference.masks import distinct_paths
from sd_seg_ros.network.catalogue import shipped_models
from sd_seg_ros.network.header import read_header
from sd_seg_ros.network.weights import load_model
from sd_seg_ros.safety.scores import Judge
from sd_seg_training.data import load_split
from sd_seg_training.evaluation.evaluate import evaluate

# In percent. The margins cover the precisions that different CPUs choose.
MARGINS = {"miou": 0.5, "ece": 0.2, "auroc_entropy": 0.3, "auroc_epistemic": 0.3}
# Each model's figures on every Nth frame of CamVid's test split, in the order of MARGINS.
# The newest models' ECE differs from the model card's, where sidewalk and kerb add up as one class.
FIGURES = {
    "sprint-3": (1, [57.8, 1.05, 87.3, 84.8]),
    "sprint-2": (1, [62.6, 0.5, 89.3, 88.4]),
    "sprint-1": (1, [62.5, 1.1, 88.1, 85.5]),
    "lite-1": (3, [62.1, 1.3, 88.3, 84.7]),
    "medium-1": (4, [64.4, 0.6, 89.3, 85.4]),
    "vista_fast-2": (1, [66.9, 0.9, 89.5, 87.4]),
    "vista_fast-1": (6, [69.2, 0.55, 91.2, 87.4]),
    "vista-2": (24, [68.9, 0.5, 92.4, 90.9]),
    "vista-1": (24, [70.6, 0.2, 92.7, 89.4]),
}


def test_every_numbered_model_has_its_figures():
    assert {path.stem for path in shipped_models().values()} == FIGURES.keys()


@pytest.mark.parametrize("name", FIGURES)
def test_accuracy_and_calibration_on_the_test_split(camvid, name):
    split, (every, expected) = load_split(camvid, "test"), FIGURES[name]
    backend = "torch" if name == "vista-1" else "auto"  # compiling a second vista takes a minute
    segmenter = Segmenter(name, device="cpu", backend=backend)
    figures = evaluate(segmenter, split, range(0, len(split), every))
    assert {measure: figures[measure] for measure in MARGINS} == {
        measure: pytest.approx(value, abs=margin)
        for (measure, margin), value in zip(MARGINS.items(), expected, strict=True)
    }


@pytest.mark.parametrize("name", ["sprint", "vista_fast"])
def test_a_camera_that_is_upside_down_is_flagged(camvid, name, request):
    segmenter, images = request.getfixturevalue(name), load_split(camvid, "val").images
    for index in range(0, len(images), 20):
        rgb = images[index].numpy()[::-1].copy()
        assert Judge(segmenter)(rgb, segmenter(rgb)).unsafe


@pytest.mark.parametrize(
    "name", ["sprint-1", "sprint-3", "vista_fast-1", "vista_fast-2", "vista-1"]
)
def test_a_shipped_files_header_has_its_fingerprint(name):
    path = shipped_models()[name]
    assert read_header(path)["calibration"]["fingerprint"] == load_model(path).fingerprint


@pytest.mark.parametrize(
    ("name", "networks"), [("vista_fast-2", 32), ("vista-2", 32), ("sprint-3", 27)]
)
def test_the_newest_models_have_a_robots_classes_and_passes_that_differ(name, networks):
    segmenter = Segmenter(name, 32, "cpu")
    assert segmenter.classes[11:] == ["floor", "terrain", "kerb", "stairs", "furniture"]
    assert segmenter.has_free and len(distinct_paths(segmenter.masks)) == networks
