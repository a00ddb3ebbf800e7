"""The training loop's state: a step at a time, and a checkpoint from which it goes on exactly."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from sd_seg_ros.network.presets import Architecture
from sd_seg_ros.network.weights import Model, read_tensors
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.files import write_atomically
from sd_seg_training.data import Split
from sd_seg_training.data.augment.crops import Crops
from sd_seg_training.data.augment.frames import Frames
from sd_seg_training.data.augment.pasting import Paster
from sd_seg_training.data.cutouts import Cutouts
from sd_seg_training.distributed import ONE_PROCESS, Processes
from sd_seg_training.precision import training_dtype
from sd_seg_training.recipe import Recipe
from sd_seg_training.train.crop_cache import CropCache
from sd_seg_training.train.feature_extractor import FeatureExtractor
from sd_seg_training.train.loader import load_batches
from sd_seg_training.train.loss import SegmentationLoss
from sd_seg_training.train.memory_format import prepare_for_training
from sd_seg_training.train.optimiser import build_optimisers
from sd_seg_training.train.passes import disagreement_loss, mean_of_passes
from sd_seg_training.train.retention import Retention
from sd_seg_training.train.transfer import take_over

CHECKPOINT_VERSION = 1
CHECKPOINT_KEY = "sd_seg_training"


class Trainer:
    """Trains a network on a split. All that is random follows from `seed` and the step."""

    def __init__(
        self,
        architecture: Architecture,
        split: Split,
        recipe: Recipe,
        seed: int,
        device: torch.device,
        init: Model | None = None,
        processes: Processes = ONE_PROCESS,
        cutouts: Cutouts | None = None,
        crop_cache: Path | None = None,
        unseen: Sequence[int] = (),
    ) -> None:
        """`crop_cache` is a folder for the recipe's `distinct_crops`. Else every crop is new.

        `unseen` are classes of `init` that no frame shows, and that must not be forgotten.
        """
        self.recipe = recipe = recipe.in_steps(len(split))
        self.steps_per_epoch = recipe.steps_per_epoch(len(split))
        self.device, self.processes, self.steps_done, self._seed = device, processes, 0, seed
        self.best = {"step": 0, "miou": -1.0}  # on val, for a recipe with patience
        self._best_weights: dict[str, Tensor] = {}
        architecture = recipe.applied_to(architecture)
        self.run = describe_run(architecture, split, recipe, seed, init)
        if cutouts is not None:
            self.run["cutouts"] = cutouts.checksum()

        torch.manual_seed(seed)
        network = architecture.build(len(split.classes))
        if recipe.first_weights == "kaiming":
            network.apply(_draw_as_the_paper)
        self.model = Model(architecture, network, split.classes, split.colours, split.size)
        drawn = [weight.detach().clone() for weight in network.parameters()]
        if init is not None:
            self.model = replace(self.model, mean=init.mean, std=init.std)
            take_over(self.model, init)
        prepare_for_training(network, device)
        if recipe.frozen_layers and (init is None or recipe.frozen_layers >= len(network.layers)):
            raise InputError("frozen_layers needs a model to start from, and a layer left to train")
        if recipe.init_share and (init is None or init.classes != split.classes):
            raise InputError("init_share needs a model to start from that has the same classes")
        self._init_weights = self._weights() if recipe.init_share else {}
        self._frozen = nn.ModuleList(list(network.layers.values())[: recipe.frozen_layers])
        self._frozen.requires_grad_(False)
        self._loss = SegmentationLoss(split, recipe, network.has_unknown).to(device)
        paster = Paster(split, cutouts or Cutouts()) if network.has_unknown else None
        self._samples: Crops | Frames
        if recipe.samples == "crops":
            self._samples = Crops(split, recipe, seed, processes, paster)
        elif paster:
            raise InputError("`unknown` is taught on crops, but the recipe's samples are frames")
        else:
            self._samples = Frames(split, recipe, seed, processes)
        self._batches: Iterator[tuple[Tensor, Tensor]] | None = None
        self._dtype = training_dtype(recipe.precision, device)
        self.extractor, self._cache = None, None
        if network.backbone is not None:
            self.extractor = FeatureExtractor(self.model, device, self._dtype)
            if crop_cache and recipe.distinct_crops and isinstance(self._samples, Crops):
                self._cache = CropCache(
                    self._samples, self.extractor, recipe.distinct_crops, seed, crop_cache
                )
        self._retention = Retention(network, unseen, drawn) if unseen else None
        self._forward = processes.synchronised(network)
        self._optimisers = build_optimisers(network, len(split.classes), recipe)
        self._scaler = torch.amp.GradScaler(device.type, enabled=self._dtype == torch.float16)

    @property
    def finished(self) -> bool:
        patience = self.recipe.patience * self.steps_per_epoch
        waited = self.steps_done - self.best["step"] >= patience > 0
        return waited or self.steps_done >= self.recipe.steps

    def step(self) -> float:
        """Takes one step and returns its loss."""
        recipe, step, network = self.recipe, self.steps_done, self.model.network
        entropy = np.random.SeedSequence([self._seed, step, 1, self.processes.rank])
        generator = torch.Generator().manual_seed(int(entropy.generate_state(1)[0]))
        images, labels, tokens = self._batch(step)
        images = self.model.normalise(images).contiguous(memory_format=torch.channels_last)

        network.train().zero_grad()
        self._frozen.eval()
        if self._retention:
            self._retention.hold_statistics()
        # Weights find the rare classes; ending without them restores honest probabilities.
        ending = step >= recipe.class_weights_until * recipe.steps
        passes = 2 if ending and recipe.disagreement else 1
        masks = network.draw_masks(passes * len(images), generator)
        masks = {name: mask.to(self.device, non_blocking=True) for name, mask in masks.items()}
        loss = torch.zeros((), device=self.device)
        with torch.autocast(self.device.type, self._dtype, enabled=self._dtype is not None):
            logits = self._forward(images, masks, tokens)
            if self._retention:
                loss = loss + self._retention.loss(logits, images, masks, tokens)
        loss = loss + self._loss(mean_of_passes(logits, len(images)), labels, not ending, generator)
        if passes > 1:
            classes, stride = len(self.model.classes), network.output_stride
            loss = loss + recipe.disagreement * disagreement_loss(logits, labels, classes, stride)
        if not np.isfinite(mean_loss := self.processes.sum(loss) / self.processes.size):
            raise InputError(f"training diverged at step {step}: lower the recipe's learning_rate")
        self._scaler.scale(loss).backward()
        for optimiser in self._optimisers:
            optimiser.param_groups[0]["lr"] = recipe.rate_at(step, self.steps_per_epoch)
            self._scaler.step(optimiser)
        self._scaler.update()
        if self._retention:
            self._retention.pull_back(recipe.rate_at(step, self.steps_per_epoch))
        self.steps_done += 1
        return mean_loss

    def _batch(self, step: int) -> tuple[Tensor, Tensor, Tensor | None]:
        if self._cache is None:
            self._batches = self._batches or load_batches(self._samples.batch, step, self.device)
            images, labels = next(self._batches)
            if self.extractor is None:
                return images, labels, None
            tokens = self.extractor(images)
        else:
            size, processes = self.recipe.batch_size, self.processes
            places = range(step * size + processes.rank, (step + 1) * size, processes.size)
            images, labels, tokens = (each.to(self.device) for each in self._cache.batch(places))
        return images, labels, tokens.to(self._dtype or torch.float32)

    def record(self, miou: float) -> None:
        """Notes a score on val. With patience, the best weights so far are kept."""
        if self.recipe.patience and miou > self.best["miou"]:
            self.best = {"step": self.steps_done, "miou": miou}
            self._best_weights = self._weights()

    def _weights(self) -> dict[str, Tensor]:
        return {name: tensor.clone() for name, tensor in self.model.network.state_dict().items()}

    def result(self) -> Model:
        """The last or with patience the best weights, and `init`'s share. No step may follow."""
        self._batches = None  # which ends the processes that make them
        if self._best_weights:
            self.model.network.load_state_dict(self._best_weights)
        weights = self.model.network.state_dict()
        for name, first in self._init_weights.items():
            if first.is_floating_point():  # batch norm's statistics too, but not its count
                weights[name].lerp_(first, self.recipe.init_share)
        return self.model

    def save(self, path: Path) -> None:
        tensors = {f"network/{k}": v for k, v in self.model.network.state_dict().items()}
        tensors |= {f"best/{k}": v for k, v in self._best_weights.items()}
        for number, optimiser in enumerate(self._optimisers):
            for index, state in optimiser.state_dict()["state"].items():
                tensors |= {f"optimiser{number}/{index}/{k}": v for k, v in state.items()}
        tensors = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
        header = {
            "format_version": CHECKPOINT_VERSION,
            "step": self.steps_done,
            "run": self.run,
            "best": self.best,
            "loss_scale": self._scaler.state_dict(),
        }
        data = safetensors.torch.save(tensors, {CHECKPOINT_KEY: json.dumps(header)})
        write_atomically(path, data)

    def resume(self, path: Path) -> None:
        """Goes on from a checkpoint of this same run, but for its length, precision and share."""
        tensors, header = read_tensors(path, CHECKPOINT_KEY, CHECKPOINT_VERSION, "checkpoint")
        check_same_run(header["run"], self.run, path, but=("steps", "precision", "init_share"))
        if header["step"] > self.recipe.steps:
            raise InputError(f"{path} is at step {header['step']}, past {self.recipe.steps}")
        if "first_weights" not in header["run"]:  # it began with torch's, whatever the recipe says
            self.run.pop("first_weights", None)
        self.model.network.load_state_dict(_under("network/", tensors))
        for number, optimiser in enumerate(self._optimisers):
            saved = optimiser.state_dict()
            for index in saved["param_groups"][0]["params"]:
                if state := _under(f"optimiser{number}/{index}/", tensors):
                    saved["state"][index] = state
            optimiser.load_state_dict(saved)
        if header.get("loss_scale"):
            self._scaler.load_state_dict(header["loss_scale"])
        self.steps_done, self.best = header["step"], header.get("best", self.best)
        self._best_weights, self._batches = _under("best/", tensors), None


def describe_run(
    architecture: Architecture, split: Split, recipe: Recipe, seed: int, init: Model | None = None
) -> dict[str, Any]:
    """All that decides what a run learns."""
    return {
        **asdict(recipe),
        "family": architecture.family,
        **asdict(architecture),
        "seed": seed,
        "data": split.checksum(),
        "class_count": len(split.classes),
        "init": init.fingerprint if init else None,
        "weights": [each.weight for each in split.sets if each.weight],
    }


def check_same_run(
    stored: dict[str, Any], now: dict[str, Any], path: Path, but: tuple[str, ...] = ()
) -> None:
    """A setting that the stored run does not list was at its default.

    A run that lists no `first_weights` is let through, so that the paper's recipes still take it.
    """
    unlisted = {
        **asdict(Recipe()),
        "init": None,
        "cutouts": None,
        "first_weights": now.get("first_weights"),
    }
    for name, value in (unlisted | stored).items():
        if name not in but and now.get(name) != value:
            raise InputError(
                f"{path} is from a run with other settings ({name}: {value}, now "
                f"{now.get(name)}): repeat that run's command, or choose another folder"
            )


def _draw_as_the_paper(layer: nn.Module) -> None:
    """torch's fan-out ignores groups, so depthwise filters start small, and turn quickly."""
    if isinstance(layer, nn.Conv2d):
        nn.init.kaiming_normal_(layer.weight, mode="fan_out")
        if layer.bias is not None:
            nn.init.zeros_(layer.bias)
    elif isinstance(layer, nn.ConvTranspose2d):
        nn.init.xavier_normal_(layer.weight)


def _under(prefix: str, tensors: dict[str, Any]) -> dict[str, Any]:
    return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}
