"""The training loop's state: a step at a time, and a checkpoint from which it goes on exactly."""

from __future__ import annotations

import json
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch

from sd_seg_ros.errors import InputError
from sd_seg_ros.files import write_atomically
from sd_seg_ros.network.presets import Architecture
from sd_seg_ros.network.weights import Model, read_tensors
from sd_seg_training.augment import Crops
from sd_seg_training.data import Split
from sd_seg_training.layout import prepare_for_training
from sd_seg_training.loss import class_weights, segmentation_loss
from sd_seg_training.optimiser import build_optimisers
from sd_seg_training.recipe import Recipe

CHECKPOINT_VERSION = 1
CHECKPOINT_KEY = "sd_seg_training"


class Trainer:
    """Trains a new network on a split. All that is random follows from `seed` and the step."""

    def __init__(
        self,
        architecture: Architecture,
        split: Split,
        recipe: Recipe,
        seed: int,
        device: torch.device,
    ) -> None:
        torch.manual_seed(seed)
        network = architecture.build(len(split.classes))
        prepare_for_training(network, device)
        self.model = Model(architecture, network, split.classes, split.colours, split.size)
        self.steps_done = 0
        self._recipe, self._seed, self._device = recipe, seed, device
        self._crops = Crops(split, recipe, seed)
        self._class_weights = class_weights(split.pixel_counts().sum(0)).to(device)
        self._optimisers = build_optimisers(network, len(split.classes), recipe.weight_decay)
        self._bfloat16 = _has_bfloat16(device)
        self._run = {
            "family": architecture.family,
            **asdict(architecture),
            **asdict(recipe),
            "seed": seed,
            "data": zlib.crc32(split.images.numpy().data, zlib.crc32(split.labels.numpy().data)),
        }

    def step(self) -> float:
        """Takes one step and returns its loss."""
        recipe, step, network = self._recipe, self.steps_done, self.model.network
        entropy = np.random.SeedSequence([self._seed, step, 1])
        generator = torch.Generator().manual_seed(int(entropy.generate_state(1)[0]))
        images, labels = (tensor.to(self._device) for tensor in self._crops.batch(step))
        images = self.model.normalise(images).contiguous(memory_format=torch.channels_last)

        network.train().zero_grad()
        with torch.autocast(self._device.type, torch.bfloat16, enabled=self._bfloat16):
            logits = network(images, network.draw_masks(len(images), generator))
        # Weights find the rare classes; ending without them restores honest probabilities.
        weights = self._class_weights if step < recipe.class_weights_until * recipe.steps else None
        loss = segmentation_loss(logits, labels, weights, recipe.lovasz_weight, generator)
        if not loss.isfinite():
            raise InputError(f"training diverged at step {step}: lower the recipe's learning_rate")
        loss.backward()
        for optimiser in self._optimisers:
            optimiser.param_groups[0]["lr"] = recipe.rate_at(step)
            optimiser.step()
        self.steps_done += 1
        return loss.item()

    def save(self, path: Path) -> None:
        tensors = {f"network/{k}": v for k, v in self.model.network.state_dict().items()}
        for number, optimiser in enumerate(self._optimisers):
            for index, state in optimiser.state_dict()["state"].items():
                tensors |= {f"optimiser{number}/{index}/{k}": v for k, v in state.items()}
        tensors = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
        header = {"format_version": CHECKPOINT_VERSION, "step": self.steps_done, "run": self._run}
        data = safetensors.torch.save(tensors, {CHECKPOINT_KEY: json.dumps(header)})
        write_atomically(path, data)

    def resume(self, path: Path) -> None:
        """Goes on from a checkpoint of this same run. Only the number of steps may differ."""
        tensors, header = read_tensors(path, CHECKPOINT_KEY, CHECKPOINT_VERSION, "checkpoint")
        run = json.loads(json.dumps(self._run))
        for name, value in header["run"].items():
            if name != "steps" and run.get(name) != value:
                raise InputError(
                    f"{path} is from a run with other settings ({name}: {value}, now "
                    f"{run.get(name)}): repeat that run's command, or choose another folder"
                )
        if header["step"] > self._recipe.steps:
            raise InputError(f"{path} is at step {header['step']}, past {self._recipe.steps}")
        self.model.network.load_state_dict(_under("network/", tensors))
        for number, optimiser in enumerate(self._optimisers):
            saved = optimiser.state_dict()
            for index in saved["param_groups"][0]["params"]:
                saved["state"][index] = _under(f"optimiser{number}/{index}/", tensors)
            optimiser.load_state_dict(saved)
        self.steps_done = header["step"]


def _under(prefix: str, tensors: dict[str, Any]) -> dict[str, Any]:
    return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}


def _has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware has it. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    native = getattr(torch.cpu, "_is_avx512_bf16_supported", None)
    return bool(native and native())
