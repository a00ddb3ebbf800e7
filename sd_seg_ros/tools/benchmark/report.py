"""Runs the benchmarks that `sd-seg bench` and `sd-seg soak` ask for, and reports their rows."""

from __future__ import annotations

import json
import logging
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

from sd_seg_ros.segmentation import Size
from sd_seg_ros.support.errors import EngineError, InputError
from sd_seg_ros.support.files import write_atomically
from sd_seg_ros.support.optional import installed, needed_for
from sd_seg_ros.support.street import draw_street
from sd_seg_ros.support.tables import markdown_table
from sd_seg_ros.tools.benchmark.contenders import OURS, Contender
from sd_seg_ros.tools.benchmark.machine import describe_machine

log = logging.getLogger(__name__)

ROBOT_EXTRAS = ("pause", "black box", "two cameras")
MAX_GROWTH_MB, MAX_BEAT_GAP_MS = 20, 200


@dataclass(frozen=True)
class NodePlan:
    device: str
    rate_hz: float  # the camera's. 0 is the rate of bare calls at the model's size
    seconds: float
    warm_up_s: float = 3.0
    output_size: str = "camera"

    def measure(self, model: str, passes: int, size: Size, extra: str) -> dict[str, Any]:
        """`extra` is one of `ROBOT_EXTRAS`, "costmap", or empty."""
        with needed_for("measuring the node"):
            from sd_seg_ros.tools.benchmark.node import measure_node
        timing = (
            self.rate_hz or _bare_rate(model, passes, self.device),
            self.seconds,
            self.warm_up_s,
        )
        parameters = {"model": model, "passes": passes, "device": self.device}
        parameters["output_size"] = self.output_size
        with tempfile.TemporaryDirectory() as folder:
            parameters |= {"incidents_dir": folder} if extra == "black box" else {}
            parameters |= {"cameras": "a,b"} if extra == "two cameras" else {}
            return measure_node(parameters, size, *timing, extra == "costmap", extra == "pause")


def of_node(
    plan: NodePlan,
    models: Sequence[str],
    passes: Sequence[int],
    sizes: Sequence[Size],
    extras: Sequence[str],
) -> dict[str, Any]:
    if 1 in passes:
        raise InputError("with one pass the node publishes no uncertainty for a planner")
    rows = [
        {"model": model, "passes": count}
        | ({} if "" in extras else {"with": extra})
        | plan.measure(model, count, size, extra)
        for model, count, size, extra in product(models, passes, sizes, extras)
    ]
    return {"machine": _machine(plan.device), "rows": rows}


def of_calls(
    models: Sequence[str] | None,
    passes: Sequence[int],
    size: Size,
    device: str,
    rounds: int,
    memory: bool,
    float32: bool,
) -> dict[str, Any]:
    """Without `models`, it takes the newest shipped ones that need no backbone."""
    with needed_for("timing calls"):
        from sd_seg_ros.network.catalogue import shipped_models
        from sd_seg_ros.network.header import backbone_of
        from sd_seg_ros.tools.benchmark.calls import measure_calls
    shipped = shipped_models().items()
    models = models or [name for name, at in shipped if name != at.stem and not backbone_of(at)]
    logging.getLogger("sd_seg_ros").setLevel(logging.WARNING)  # no line for each segmenter
    rows = measure_calls(models, passes, draw_street(1.0, size), device, rounds, memory, float32)
    return {"machine": _machine(device) | {"frame": f"{size[1]}x{size[0]}"}, "rows": rows}


def as_text(report: dict[str, Any]) -> str:
    flat = [{k: v for k, v in row.items() if not isinstance(v, dict)} for row in report["rows"]]
    stages = [
        {name: row[name] for name in ("model", "passes", "engine")} | row["stages"]
        for row in report["rows"]
        if "stages" in row
    ]
    tables = [markdown_table(rows) for rows in (flat, stages) if rows]
    return "\n\n".join([*tables, str(report["machine"])])


def save(report: dict[str, Any], folder: Path, with_plot: bool) -> None:
    write_atomically(folder / "bench.json", json.dumps(report, indent=1).encode())
    if with_plot and not installed("matplotlib"):
        log.warning("there is no plot, since matplotlib is not installed")
    elif with_plot:
        from sd_seg_ros.tools.benchmark.plot import plot_times

        plot_times(report["rows"], folder / "bench.png")


def check_soak(row: dict[str, Any]) -> None:
    if row["memory_growth_mb"] >= MAX_GROWTH_MB or row["longest_beat_gap_ms"] > MAX_BEAT_GAP_MS:
        raise EngineError(
            f"memory must grow by less than {MAX_GROWTH_MB} MB, and no gap between heartbeats "
            f"may pass {MAX_BEAT_GAP_MS} ms"
        )


@cache  # so that the rows of one run have the same camera
def _bare_rate(model: str, passes: int, device: str) -> float:
    return Contender(model, passes, OURS, device).calls_a_second(draw_street(1.0))


def _machine(device: str) -> dict[str, object]:
    if not installed("torch"):  # a robot with an exported model
        return describe_machine()
    import torch

    from sd_seg_ros.inference.devices import choose_device

    chosen = choose_device(device)
    gpu = {"gpu": torch.cuda.get_device_name(chosen)} if chosen.type == "cuda" else {}
    return describe_machine() | gpu
