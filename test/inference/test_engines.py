"""Every engine computes what `reference` does, and does no more work than it must."""

import copy
import io
import os
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from sd_seg_ros import EngineError, Segmenter
from sd_seg_ros.inference.agreement import Agreement
from sd_seg_ros.inference.engines import graph_cache, openvino_compiler, openvino_engine
from sd_seg_ros.inference.engines.quiet_openvino import CORE
from sd_seg_ros.inference.engines.reference import ReferenceEngine
from sd_seg_ros.inference.engines.torch_engine import TorchEngine
from sd_seg_ros.inference.tree import PassTree
from sd_seg_ros.inference.uncertainty import Statistics
from sd_seg_ros.media.images import list_images, read_image
from sd_seg_ros.network.presets import PRESETS
from sd_seg_ros.network.weights import save_model
from sd_seg_ros.support.street import draw_street
from support.models import TINY, TINY_VISTA, CompiledEngine, random_model

CPU, SIZE = torch.device("cpu"), (56, 72)
FRAME = draw_street(2.5, SIZE)
MODELS = {
    "stochastic depth": random_model(),
    "both": random_model(
        replace(TINY, dropout=0.3, shallow_decoder=False, squeeze_excitation=True)
    ),
    "dropout": random_model(replace(TINY, dropout=0.3, stochastic_depth=0, decoder="regular")),
    "added skips": random_model(replace(TINY, skips="added", decoder="depthwise")),
    "deterministic": random_model(replace(TINY, stochastic_depth=0, skips="none")),
    "sprint": random_model(PRESETS["sprint"]),
    "sprint with unknown": random_model(replace(PRESETS["sprint"], unknown=True)),
    "vista": random_model(TINY_VISTA),
    "coarse vista": random_model(replace(TINY_VISTA, token_size=20, sharp=False, unknown=False)),
}


def assert_same(answer, reference):
    assert (np.asarray(answer.labels) == np.asarray(reference.labels)).mean() > 0.995
    assert (answer.unknown is None) == (reference.unknown is None)
    unknown = [] if reference.unknown is None else ["unknown"]
    for name in ("confidence", "entropy", "epistemic", "features", *unknown):
        error = np.abs(np.asarray(getattr(answer, name) - getattr(reference, name)))
        # An untrained network with dropout can blow rounding up a thousandfold at a pixel.
        assert error.mean() < 1e-4 and error.max() < 1e-2, name


@settings(max_examples=50)
@given(
    st.sampled_from(list(MODELS)),
    st.integers(1, 20),
    st.integers(1, 8),
    st.integers(0, 999),
    st.booleans(),
)
def test_the_tree_equals_the_reference_for_any_masks_and_chunks(
    name, passes, max_rows, seed, rewritten
):
    model = MODELS[name]
    masks = model.network.draw_masks(passes, torch.Generator().manual_seed(seed))
    tree = PassTree(model, masks, max_rows, for_openvino=rewritten, probabilities=True)
    ours = Statistics.named(tree.names, tree(torch.from_numpy(FRAME)))
    reference = ReferenceEngine(model, masks, CPU, probabilities=True)(FRAME)
    assert_same(ours, reference)
    error = (ours.probabilities - reference.probabilities).abs()
    # Dropout in an untrained network magnifies rounding at single pixels, as `assert_same` says.
    assert error.mean() < 1e-4 and error.max() < (2e-2 if name in ("both", "dropout") else 1e-3)


@pytest.mark.parametrize("name", ["both", "dropout", "added skips", "sprint", "vista"])
@pytest.mark.parametrize(
    "backend", ["openvino", pytest.param("onnxruntime", marks=pytest.mark.newest_only)]
)
def test_a_compiled_graph_equals_the_reference(name, backend):
    ours, reference = (
        Segmenter(MODELS[name], 6, "cpu", each, probabilities=True, precision="float32")(FRAME)
        for each in (backend, "reference")
    )
    assert_same(ours, reference)
    assert ours.probabilities.max(0) == pytest.approx(reference.confidence, abs=2e-3)
    assert ours.probabilities.sum(0) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(
    "name",
    ["sprint", "vista_fast"]
    + [pytest.param(name, marks=pytest.mark.newest_only) for name in ("lite", "medium", "vista")],
)
def test_shipped_models_agree_on_a_real_frame(name, camvid):
    rgb, ours = read_image(list_images(camvid / "val")[0]), Segmenter(name, device="cpu")
    reference = ours.with_passes(10, "reference")(rgb)
    assert reference.epistemic.mean() > 1e-4
    for engine in (ours, ours.with_passes(10, "torch")):
        agreement = Agreement.of(engine(rgb), reference)
        assert agreement.holds, agreement


@pytest.mark.parametrize("max_rows", [1, 8])
def test_shared_work_runs_once_and_a_dropped_block_never(max_rows):
    model = MODELS["stochastic depth"]
    first, second, third, *rest = (step.name for step in model.network.random_steps)
    keeps = {first: [1, 1, 1, 0], second: [0, 0, 0, 0], third: [1, 1, 0, 1]}
    keeps |= {name: [1, 1, 1, 1] for name in rest}
    tree = PassTree(model, {k: torch.tensor(v)[:, None] > 0 for k, v in keeps.items()}, max_rows)
    rows = dict.fromkeys(tree.network.layers, 0)
    for name, layer in tree.network.layers.items():
        layer.register_forward_hook(
            lambda _, inputs, y, name=name: rows.update({name: rows[name] + len(y)})
        )
    tree(torch.from_numpy(FRAME))
    assert [rows[name] for name in ("stem", first, second, third, "head")] == [1, 1, 0, 2, 3]
    assert not any(isinstance(layer, torch.nn.BatchNorm2d) for layer in tree.modules())


@pytest.mark.parametrize("max_rows", [1, 8])
def test_the_backbone_runs_once_for_all_passes(max_rows):
    model, rows = MODELS["vista"], []
    tree = PassTree(model, model.network.draw_masks(12, torch.Generator()), max_rows)
    tree.network.backbone.register_forward_hook(lambda _, inputs, y: rows.append(len(y)))
    tree(torch.from_numpy(FRAME))
    assert rows == [1]


@pytest.mark.newest_only
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_backbone_runs_in_16_bits(dtype):
    segmenter, frame = Segmenter("vista_fast-1", 4, "cpu", "reference"), draw_street(1, (96, 128))
    tree = PassTree(segmenter.model, segmenter.masks, 4, dtype)
    answer = Statistics.named(tree.names, tree(torch.from_numpy(frame)))
    reference = ReferenceEngine(segmenter.model, segmenter.masks, CPU)(frame)
    assert Agreement.of(answer, reference).within(1 if dtype == torch.float16 else 3)


def test_half_precision_keeps_float32_statistics():
    segmenter, frame = Segmenter("sprint-2", 4, "cpu", "reference"), draw_street(1, (96, 128))
    engine = TorchEngine(segmenter.model, segmenter.masks, (96, 128), CPU, half=True)
    answer = engine(frame)
    assert engine.dtype == torch.float16 and answer.epistemic.dtype == torch.float32
    assert Agreement.of(answer, ReferenceEngine(segmenter.model, segmenter.masks, CPU)(frame)).holds


def test_half_precision_that_overflows_gives_way_to_float32(caplog):
    model = random_model()
    model.network.layers["stem"][1].weight.mul_(1e6)
    model.network.layers["head"].weight.mul_(1e-6)
    engine = TorchEngine(model, {}, SIZE, CPU, half=True)
    assert engine.dtype == torch.float32 and "using float32" in caplog.text
    assert engine(FRAME).entropy.isfinite().all()


def test_bfloat16_is_used_where_the_cpu_has_it_unless_it_disagrees():
    sprint = Segmenter("sprint-1", device="cpu")
    size, frame = (360, 480), draw_street(1, (360, 480))
    has_it = "BF16" in CORE.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    # Adding the same to every logit changes no probability, but leaves 16 bits no digits.
    shifted = replace(sprint.model, network=copy.deepcopy(sprint.model.network))
    shifted.network.layers["pass_logits"][1].bias.data += 200
    for model, half in ((sprint.model, has_it), (shifted, False)):
        engine = CompiledEngine(model, {}, size, precision="auto")
        answer = engine(frame)
        assert (engine.precision == "bfloat16") == half
        assert Agreement.of(answer, ReferenceEngine(model, {}, CPU)(frame)).holds
        assert (answer.confidence != answer.confidence.bfloat16()).float().mean() > 0.5


@pytest.mark.parametrize("name", ["confidence", "features", "unknown"])
def test_agreement_looks_at_every_output(name):
    exact = ReferenceEngine(MODELS["sprint with unknown"], {}, CPU)(FRAME)
    off = replace(exact, **{name: 1.05 * getattr(exact, name) + 0.01})
    agreements = [Agreement.of(each, exact) for each in (exact, off)]
    assert agreements[0].holds and not Agreement.worst(agreements).holds


def test_a_capture_that_fails_is_said_and_done_without(caplog):
    engine = TorchEngine(MODELS["sprint"], {}, SIZE, CPU, capture=True)
    assert not engine.captured and "cannot capture a CUDA graph" in caplog.text
    assert_same(engine(FRAME), ReferenceEngine(MODELS["sprint"], {}, CPU)(FRAME))


def test_a_tuned_engine_that_is_wrong_in_float32_too_is_refused(monkeypatch):
    forward = PassTree.forward
    monkeypatch.setattr(PassTree, "forward", lambda tree, rgb: forward(tree, 255 - rgb))
    with pytest.raises(EngineError, match="disagrees with the reference"):
        TorchEngine(MODELS["sprint"], {}, SIZE, CPU, half=True)


@pytest.mark.parametrize("backend", ["torch", "openvino"])
def test_an_answer_survives_the_next_frame(backend):
    segmenter = Segmenter(MODELS["sprint"], 6, "cpu", backend)
    first = segmenter(FRAME)
    labels, features = first.labels.copy(), first.features.copy()
    segmenter(255 - FRAME)
    assert (first.labels == labels).all() and (first.features == features).all()


@pytest.mark.newest_only
def test_the_compiled_graph_is_cached_and_a_damaged_one_compiled_again(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    conversions, convert = [], openvino_compiler.compile_graph
    monkeypatch.setattr(
        openvino_compiler, "compile_graph", lambda *a: conversions.append(1) or convert(*a)
    )

    def segment(seed=0):
        return Segmenter(MODELS["added skips"], 3, "cpu", seed=seed, precision="float32")(FRAME)

    expected = segment()
    assert_same(segment(), expected)
    assert len(conversions) == 1
    (path,) = graph_cache.folder().iterdir()
    path.write_bytes(path.read_bytes()[:-9] + b"9 damaged")
    assert_same(segment(), expected)
    segment(seed=1)
    assert len(conversions) == 3


@pytest.mark.newest_only
def test_a_compiled_graph_owns_its_weights():
    tree = PassTree(MODELS["sprint"], {}, 1, torch.bfloat16, for_openvino=True)
    config = openvino_engine.engine_config("float32", 0)  # which every CPU can run
    compiled = openvino_compiler._convert(tree, torch.from_numpy(FRAME), config)
    expected = compiled([FRAME]).to_tuple()
    for weight in tree.state_dict().values():
        weight.zero_()  # as when its memory is used again
    compiled.export_model(graph := io.BytesIO())
    answers = CORE.import_model(graph, "CPU", config)([FRAME]).to_tuple()
    assert all(map(np.allclose, answers, expected))


def test_a_cache_that_cannot_be_written_only_warns(tmp_path, monkeypatch, caplog):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    graph_cache.write("key", b"graph")
    assert graph_cache.read("key") is None and "cannot cache" in caplog.text


@pytest.mark.newest_only
def test_openvino_calls_nobody_prints_nothing_and_large_graphs_fit_in_memory(tmp_path):
    script = """
import resource, sys
def refuse(event, args):
    if event in ("socket.connect", "socket.getaddrinfo", "urllib.Request"):
        print(event)
        raise OSError(event)
sys.addaudithook(refuse)
import numpy, torch  # so that small graphs are compiled here, under the hook
from sd_seg_ros import Segmenter
from sd_seg_ros.tools.benchmark.machine import peak_memory_mb
for name, passes in (("sprint-2", 1), ("lite-1", 10), ("sprint-2", 256)):  # two of them in a child
    Segmenter(name, passes, "cpu", "openvino")(numpy.zeros((360, 480, 3), "uint8"))
peaks = peak_memory_mb(), resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e3
assert max(peaks) < 1500, peaks
"""
    drop = ("OPENVINO_TELEMETRY_OPTOUT", "CI")  # OpenVINO keeps quiet by itself under CI
    environment = {k: v for k, v in os.environ.items() if k not in drop} | {"HOME": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, env=environment
    )
    assert (done.returncode, done.stdout) == (0, ""), done.stderr


@pytest.mark.newest_only
def test_a_cpu_serves_a_weights_file_without_torch_also_once_it_is_replaced(tmp_path):
    save_model(MODELS["sprint with unknown"], path := tmp_path / "mine.safetensors")
    expected = Segmenter(path, 3, "cpu", "reference")(FRAME)
    np.save(tmp_path / "frame.npy", FRAME)
    script = """
import pathlib, pickle, sys, numpy
from sd_seg_ros import Segmenter
first = Segmenter("mine.safetensors", 2, "cpu", precision="float32")
pathlib.Path("mine.safetensors").write_text("half written")
pickle.dump(first.with_passes(3)(numpy.load("frame.npy")), sys.stdout.buffer)
assert "torch" not in sys.modules
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert_same(pickle.loads(done.stdout), expected)
