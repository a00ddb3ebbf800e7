"""The weights file: a network with all that is needed to run it. docs/models.md has the format."""

from __future__ import annotations

import hashlib
import json
import math
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from sd_seg_ros.network.graph import BACKBONE, Network
from sd_seg_ros.network.header import FORMAT_VERSION, METADATA_KEY, opened
from sd_seg_ros.network.int8 import move_onto_grid
from sd_seg_ros.network.lineage import CAMVID, FIRST_RELEASE, Lineage
from sd_seg_ros.network.presets import FAMILIES, Architecture
from sd_seg_ros.network.pretrained import BackboneError
from sd_seg_ros.network.vista import Vista
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.files import write_atomically

RANGES = "ranges/"  # begins those tensors' names
MAX_CLASSES = 255  # labels are bytes, and 255 marks a pixel without one

Colour = tuple[int, int, int]


@dataclass(frozen=True)
class Model:
    """A network, what its outputs mean and how its input is prepared."""

    architecture: Architecture
    network: Network
    classes: tuple[str, ...]
    colours: tuple[Colour, ...]
    training_size: tuple[int, int]  # height, width
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)  # ImageNet's, for RGB from 0 to 1
    std: tuple[float, ...] = (0.229, 0.224, 0.225)
    temperature: float = 1.0
    calibration: dict[str, Any] = field(default_factory=dict)  # see `safety.calibration`
    name: str = "unsaved"  # its file's, for people
    lineage: Lineage = field(default_factory=dict)
    ranges: dict[str, Tensor] = field(default_factory=dict)  # by layer: see `network.int8`
    ground: tuple[int, ...] = ()  # the classes to drive on, if the flag is to judge free ground

    def __post_init__(self) -> None:
        if not 2 <= len(self.classes) <= MAX_CLASSES:
            raise InputError(f"a model needs 2 to {MAX_CLASSES} classes, got {len(self.classes)}")
        if self.network.has_unknown and len(self.classes) == MAX_CLASSES:
            raise InputError(f"a model with `unknown` has {MAX_CLASSES - 1} classes at most")
        if len(self.colours) != len(self.classes):
            raise InputError(f"{len(self.classes)} classes have {len(self.colours)} colours")
        if not set(self.ground) < set(range(len(self.classes))):
            raise InputError(f"ground must be some of the classes, not all, got {self.ground}")
        for name, limits in self.ranges.items():
            inputs = self.network.get_submodule(name).weight.shape[1]  # type: ignore[index]
            if limits.shape != (2, inputs) or not (limits[0] < limits[1]).all():
                raise InputError(f"the ranges of {name} do not fit that layer")
        if not 0 < self.temperature < math.inf:
            raise InputError(f"temperature must be above 0, got {self.temperature}")

    @property
    def backbone_ranges(self) -> dict[str, Tensor]:
        return {k: v for k, v in self.ranges.items() if k.startswith(f"layers.{BACKBONE}.")}

    @cached_property
    def fingerprint(self) -> str:
        """Tells models apart by all that decides their answers, whatever their files are named."""
        digest = hashlib.sha256(json.dumps([self.mean, self.std, self.temperature]).encode())
        digest.update(json.dumps([self.training_size, self.network.drop_rates]).encode())
        if self.network.backbone is not None:
            digest.update(json.dumps(self.network.backbone.identity).encode())
        digest.update(bytes(self.ground))
        for _, tensor in sorted({**self.network.state_dict(), **self.backbone_ranges}.items()):
            digest.update(tensor.cpu().numpy().tobytes())
        return digest.hexdigest()[:16]

    def normalise(self, rgb: Tensor) -> Tensor:
        """(N, 3, H, W) from 0 to 255, to the network's float32 input."""
        mean, std = (
            255 * torch.tensor(values).to(rgb.device, non_blocking=True)[:, None, None]
            for values in (self.mean, self.std)
        )
        return (rgb.float() - mean) / std


def save_model(model: Model, path: Path) -> None:
    """Stores convolutions in float16. Batch norm stays float32: its variances can overflow."""
    tensors = {
        name: (tensor.half() if tensor.dim() > 1 else tensor).cpu().contiguous()
        for name, tensor in model.network.state_dict().items()
    }
    tensors |= {RANGES + name: each.contiguous() for name, each in model.ranges.items()}
    description = {
        "format_version": FORMAT_VERSION,
        "architecture": {"family": model.architecture.family, **asdict(model.architecture)},
        "classes": [
            {"name": name, "colour": colour}
            for name, colour in zip(model.classes, model.colours, strict=True)
        ],
        "normalisation": {"mean": model.mean, "std": model.std},
        "training_size": model.training_size,
        "temperature": model.temperature,
        "calibration": model.calibration,
        "lineage": dict(model.lineage),
        "ground": model.ground,
    }
    write_atomically(path, safetensors.torch.save(tensors, {METADATA_KEY: json.dumps(description)}))


def read_tensors(path: Path, key: str, newest: int, kind: str) -> tuple[dict[str, Tensor], Any]:
    """The tensors of a safetensors file, and the versioned JSON under `key` in its metadata."""
    with opened(path, key, newest, kind, "pt") as (file, description):
        return {name: file.get_tensor(name).clone() for name in file.keys()}, description  # noqa: SIM118


def load_model(path: Path, backbone_dir: str = "") -> Model:
    """Reads a weights file. The network is float32, on the CPU, in evaluation mode.

    A backbone is taken from `backbone_dir` if that is given, and else downloaded once.
    """
    tensors, description = read_tensors(path, METADATA_KEY, FORMAT_VERSION, "weights file")
    try:
        model = _build(description, path.stem, backbone_dir)
        model.network.load_state_dict({k: v for k, v in tensors.items() if RANGES not in k})
        ranges = {k.removeprefix(RANGES): v for k, v in tensors.items() if RANGES in k}
        model = replace(model, ranges=ranges)
        move_onto_grid(model.network, model.backbone_ranges)  # the file holds the others so
    except BackboneError:
        raise
    except (AttributeError, KeyError, TypeError, ValueError, RuntimeError) as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split())[:200]
        raise InputError(f"{path} does not hold the model that it describes ({cause})") from error
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise InputError(f"{path} holds weights that are NaN or infinite: its training diverged")
    if not model.lineage and model.fingerprint in FIRST_RELEASE:
        return replace(model, lineage=CAMVID)
    return model


def _build(description: dict[str, Any], name: str, backbone_dir: str) -> Model:
    settings = dict(description["architecture"])
    architecture = FAMILIES[settings.pop("family")](**settings)
    classes = description["classes"]
    height, width = description["training_size"]
    with torch.random.fork_rng(devices=[]):  # initialising must not disturb the caller's seed
        if isinstance(architecture, Vista):
            network = architecture.build(len(classes), backbone_dir)
        else:
            network = architecture.build(len(classes))
    return Model(
        architecture,
        network.eval().requires_grad_(False),
        classes=tuple(entry["name"] for entry in classes),
        colours=tuple((r, g, b) for r, g, b in (entry["colour"] for entry in classes)),
        training_size=(height, width),
        mean=tuple(description["normalisation"]["mean"]),
        std=tuple(description["normalisation"]["std"]),
        temperature=description["temperature"],
        calibration=description["calibration"],
        name=name,
        lineage=dict(description.get("lineage", {})),
        ground=tuple(description.get("ground", ())),
    )
