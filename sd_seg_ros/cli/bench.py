"""`sd-seg bench` and `sd-seg soak`."""

import json
import logging
import tempfile
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import typer

from sd_seg_ros.cli import common
from sd_seg_ros.cli.nodes import ros_module
from sd_seg_ros.inference.options import DEFAULTS
from sd_seg_ros.ros.options import NodeOptions
from sd_seg_ros.support.errors import EngineError, InputError
from sd_seg_ros.support.files import refuse_to_overwrite, write_atomically
from sd_seg_ros.support.street import draw_street
from sd_seg_ros.support.tables import markdown_table
from sd_seg_ros.tools.benchmark.machine import describe_machine

log = logging.getLogger(__name__)

PASSES = [1, 2, 4, 8, 10, 16, 32]
CAMERA_SIZES = ["640x480", "1280x720", "1920x1080"]
ROBOT = ("pause", "black box", "two cameras")
MAX_GROWTH_MB, MAX_BEAT_GAP_MS = 20, 200

RateFlag = Annotated[float, typer.Option(min=1, max=1000, help="The camera's frames a second.")]


def bench(
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A folder for the JSON and the plot.")
    ] = None,
    node: Annotated[
        bool, typer.Option("--node", help="Measure the node from outside, camera to planner.")
    ] = False,
    costmap: Annotated[
        bool, typer.Option("--costmap", help="Like --node, without and then with the costmap.")
    ] = False,
    robot: Annotated[
        bool,
        typer.Option("--robot", help="Like --node: with a pause, the black box, and two cameras."),
    ] = False,
    model: Annotated[
        list[str] | None,
        typer.Option(help="Repeat for several. Default: all with no backbone; with --node, auto."),
    ] = None,
    passes: Annotated[
        list[int] | None,
        typer.Option(
            help=f"Repeat for several. Default: {PASSES}; with --node, {DEFAULTS.passes}."
        ),
    ] = None,
    size: Annotated[
        list[str] | None,
        typer.Option(help=f"WIDTHxHEIGHT. Default: 480x360; with --node, {CAMERA_SIZES}."),
    ] = None,
    device: common.DeviceFlag = DEFAULTS.device,
    rounds: Annotated[int, typer.Option(min=1, help="Turns that each contender takes.")] = 7,
    memory: Annotated[bool, typer.Option(help="Peak memory, in a new process for each.")] = True,
    float32: Annotated[bool, typer.Option("--float32", help="Also ours with no rounding.")] = False,
    rate: RateFlag = 30,
    top: Annotated[
        bool, typer.Option("--top", help="Like --node, with a camera as fast as bare calls.")
    ] = False,
    output_size: Annotated[str, typer.Option(help="With --node: camera or model.")] = "camera",
    seconds: Annotated[float, typer.Option(min=1, help="With --node: for each size.")] = 20,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not a table.")] = False,
    overwrite: common.OverwriteFlag = False,
) -> None:
    """Time our engine against the paper's way and against plain exports, on this machine."""
    node = node or costmap or robot or top
    NodeOptions(output_size=output_size)
    sizes = [common.parse_size(text) for text in size or (CAMERA_SIZES if node else ["480x360"])]
    counts = [DEFAULTS.updated({"passes": n}).passes for n in passes or []]
    if output and not overwrite:
        refuse_to_overwrite(output)
    machine = describe_machine()
    if node:
        if 1 in counts:
            raise InputError("with one pass the node publishes no uncertainty for a planner")
        rows = [
            {"model": name, "passes": count}
            | ({"with": extra} if robot else {})
            | _measure_node(
                name, count, device, each, 0 if top else rate, seconds, 3, extra, output_size
            )
            for name in model or [DEFAULTS.model]
            for count in counts or [DEFAULTS.passes]
            for each in sizes
            for extra in (ROBOT if robot else ("",)) + ("costmap",) * costmap
        ]
    else:
        if len(sizes) > 1:
            raise InputError("give one --size; only --node takes several")
        from sd_seg_ros.network.catalogue import shipped_models
        from sd_seg_ros.network.weights import backbone_of
        from sd_seg_ros.tools.benchmark.calls import measure_calls

        shipped = shipped_models().items()
        names = model or [
            name for name, path in shipped if name != path.stem and not backbone_of(path)
        ]
        logging.getLogger("sd_seg_ros").setLevel(logging.WARNING)  # no line for each segmenter
        frame = draw_street(1.0, sizes[0])
        rows = measure_calls(names, counts or PASSES, frame, device, rounds, memory, float32)
        machine["frame"] = f"{sizes[0][1]}x{sizes[0][0]}"
    report = {"machine": machine | _gpu(device), "rows": rows}
    flat = [{k: v for k, v in row.items() if not isinstance(v, dict)} for row in rows]
    print(json.dumps(report) if as_json else f"{markdown_table(flat)}\n\n{report['machine']}")
    if output:
        write_atomically(output / "bench.json", json.dumps(report, indent=1).encode())
        if not node:
            _plot(rows, output / "bench.png")


def soak(
    minutes: Annotated[float, typer.Option(min=0.01, help="How long, after the warm-up.")] = 20,
    warm_up_s: Annotated[float, typer.Option(min=0, help="Seconds that do not count.")] = 30,
    model: common.ModelFlag = DEFAULTS.model,
    passes: common.PassesFlag = DEFAULTS.passes,
    device: common.DeviceFlag = DEFAULTS.device,
    size: Annotated[str, typer.Option(help="WIDTHxHEIGHT of the camera.")] = CAMERA_SIZES[0],
    rate: RateFlag = 30,
    black_box: Annotated[bool, typer.Option("--black-box", help="With that armed.")] = False,
) -> None:
    """Run the node for long. Fails if its memory grows or its heartbeat falters."""
    shape, extra = common.parse_size(size), "black box" * black_box
    row = _measure_node(model, passes, device, shape, rate, 60 * minutes, warm_up_s, extra)
    print(markdown_table([row]))
    if row["memory_growth_mb"] >= MAX_GROWTH_MB or row["longest_beat_gap_ms"] > MAX_BEAT_GAP_MS:
        raise EngineError(
            f"memory must grow by less than {MAX_GROWTH_MB} MB, and no gap between heartbeats "
            f"may pass {MAX_BEAT_GAP_MS} ms"
        )


def _measure_node(
    model: str,
    passes: int,
    device: str,
    size: tuple[int, int],
    rate: float,
    seconds: float,
    warm_up_s: float,
    extra: str = "",
    output_size: str = "camera",
) -> dict[str, Any]:
    """A `rate` of 0 is that of bare calls, on frames of the model's size."""
    rate = rate or _bare_rate(model, passes, device)
    parameters = {"model": model, "passes": passes, "device": device, "output_size": output_size}
    with tempfile.TemporaryDirectory() as folder:
        parameters |= {"incidents_dir": folder} if extra == "black box" else {}
        parameters |= {"cameras": "a,b"} if extra == "two cameras" else {}
        return ros_module("tools.benchmark.node").measure_node(
            parameters, size, rate, seconds, warm_up_s, extra == "costmap", extra == "pause"
        )


@cache  # so that the rows of one run have the same camera
def _bare_rate(model: str, passes: int, device: str) -> float:
    from sd_seg_ros.tools.benchmark.contenders import OURS, Contender

    return Contender(model, passes, OURS, device).calls_a_second(draw_street(1.0))


def _gpu(device: str) -> dict[str, object]:
    if find_spec("torch") is None:  # a robot with an exported model
        return {}
    import torch

    from sd_seg_ros.inference.devices import choose_device

    chosen = choose_device(device)
    return {"gpu": torch.cuda.get_device_name(chosen)} if chosen.type == "cuda" else {}


def _plot(rows: list[dict[str, Any]], path: Path) -> None:
    if find_spec("matplotlib") is None:
        return log.warning("no plot, for want of matplotlib")
    from sd_seg_ros.tools.benchmark.plot import plot_times

    plot_times(rows, path)
