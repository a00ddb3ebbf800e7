"""The processes that share a run: one, or those that `torchrun` started."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from sd_seg_ros.support.errors import InputError


@dataclass(frozen=True)
class Processes:
    rank: int = 0
    size: int = 1

    @property
    def is_main(self) -> bool:
        """The main process alone validates, reports and writes."""
        return self.rank == 0

    def share_of(self, batch_size: int) -> int:
        if batch_size < 2 * self.size:
            raise InputError(
                f"{self.size} processes need a batch_size of {2 * self.size}, got {batch_size}"
            )
        return len(range(self.rank, batch_size, self.size))

    def synchronised(self, network: nn.Module) -> nn.Module:
        """The network, with its gradients averaged over the processes.

        On GPUs, so are its batch norms' statistics. torch cannot do that on CPUs.
        """
        if self.size == 1:
            return network
        if next(network.parameters()).is_cuda:
            nn.SyncBatchNorm.convert_sync_batchnorm(network)
        return DistributedDataParallel(network)

    def sum(self, value: Tensor) -> float:
        value = value.detach().clone()
        if self.size > 1:
            distributed.all_reduce(value)
        return value.item()


ONE_PROCESS = Processes()


@contextmanager
def process_group(device: torch.device) -> Iterator[tuple[Processes, torch.device]]:
    """The run's processes, and this one's device: under `torchrun`, each takes a GPU."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield ONE_PROCESS, device
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield Processes(distributed.get_rank(), distributed.get_world_size()), device
    finally:
        distributed.destroy_process_group()
