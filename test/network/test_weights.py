from dataclasses import replace

import pytest
import safetensors.torch
import torch

from sd_seg_ros import InputError
from sd_seg_ros.network import catalogue
from sd_seg_ros.network.weights import load_model, save_model
from support.models import random_model


@pytest.fixture
def path(tmp_path):
    model = replace(random_model(classes=2), classes=("Straße", '"=1+1", [b]'))
    save_model(model, tmp_path / "mine.safetensors")
    return tmp_path / "mine.safetensors"


def test_a_model_comes_back_whole(path):
    saved, loaded = random_model(classes=2), load_model(path)
    assert loaded.classes == ("Straße", '"=1+1", [b]')
    for field in ("architecture", "colours", "training_size", "mean", "std", "temperature"):
        assert getattr(loaded, field) == getattr(saved, field)
    torch.testing.assert_close(
        loaded.network.state_dict(), saved.network.state_dict(), rtol=1e-3, atol=1e-6
    )


def test_the_fingerprint_follows_the_answers_not_the_name(path):
    model = load_model(path)
    assert load_model(path.rename(path.with_name("other.bin"))).fingerprint == model.fingerprint
    assert replace(model, temperature=2.0).fingerprint != model.fingerprint
    assert random_model(classes=2).fingerprint != model.fingerprint  # not rounded to float16


def test_a_pickle_is_refused_unopened(path):
    torch.save(random_model().network.state_dict(), path)
    with pytest.raises(InputError, match="no safetensors file"):
        load_model(path)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda tensors: tensors.pop("layers.head.weight"), "does not hold the model"),
        (lambda tensors: tensors["layers.head.weight"].fill_(torch.nan), "NaN"),
    ],
)
def test_spoilt_tensors_are_refused(path, spoil, cause):
    with safetensors.safe_open(path, "pt") as file:
        metadata = file.metadata()
    tensors = safetensors.torch.load(path.read_bytes())
    spoil(tensors)
    safetensors.torch.save_file(tensors, path, metadata)
    with pytest.raises(InputError, match=cause):
        load_model(path)


def test_the_bare_name_is_the_newest(tmp_path, monkeypatch):
    for name in ("sprint-2", "sprint-10", "medium-1"):
        (tmp_path / f"{name}.safetensors").touch()
    monkeypatch.setattr(catalogue, "shipped", lambda folder: tmp_path)
    found = [catalogue.find_model(name).stem for name in ("sprint", "sprint-2")]
    assert found == ["sprint-10", "sprint-2"]
