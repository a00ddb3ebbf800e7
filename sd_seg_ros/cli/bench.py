"""`sd-seg bench` and `sd-seg soak`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from sd_seg_ros.cli import common
from sd_seg_ros.inference.options import DEFAULTS
from sd_seg_ros.ros.options import NodeOptions
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.files import refuse_to_overwrite
from sd_seg_ros.support.tables import markdown_table

PASSES = [1, 2, 4, 8, 10, 16, 32]
CAMERA_SIZES = ["640x480", "1280x720", "1920x1080"]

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
        typer.Option("--robot", help="Like --node, with a pause, incidents and two cameras."),
    ] = False,
    model: Annotated[
        list[str] | None,
        typer.Option(help="Can be repeated. Default: those with no backbone; with --node, auto."),
    ] = None,
    passes: Annotated[
        list[int] | None,
        typer.Option(help=f"Can be repeated. Default: {PASSES}; with --node, {DEFAULTS.passes}."),
    ] = None,
    size: Annotated[
        list[str] | None,
        typer.Option(help=f"WIDTHxHEIGHT. Default: 480x360; with --node, {CAMERA_SIZES}."),
    ] = None,
    device: common.DeviceFlag = DEFAULTS.device,
    rounds: Annotated[int, typer.Option(min=1, help="How often each engine is timed.")] = 7,
    memory: Annotated[bool, typer.Option(help="Also measure each engine's peak memory.")] = True,
    float32: Annotated[bool, typer.Option("--float32", help="Also time ours in float32.")] = False,
    rate: RateFlag = 30,
    top: Annotated[
        bool, typer.Option("--top", help="Like --node, at the engine's highest rate.")
    ] = False,
    output_size: Annotated[str, typer.Option(help="With --node: camera or model.")] = "camera",
    seconds: Annotated[float, typer.Option(min=1, help="With --node: seconds for each size.")] = 20,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not a table.")] = False,
    overwrite: common.OverwriteFlag = False,
) -> None:
    """Time our engine against the paper's way and against plain exports, on this machine."""
    from sd_seg_ros.tools.benchmark import report

    node = node or costmap or robot or top
    NodeOptions(output_size=output_size)
    sizes = [common.parse_size(text) for text in size or (CAMERA_SIZES if node else ["480x360"])]
    counts = [DEFAULTS.updated({"passes": n}).passes for n in passes or []]
    if output and not overwrite:
        refuse_to_overwrite(output)
    if node:
        plan = report.NodePlan(device, 0 if top else rate, seconds, output_size=output_size)
        extras = (report.ROBOT_EXTRAS if robot else ("",)) + ("costmap",) * costmap
        result = report.of_node(
            plan, model or [DEFAULTS.model], counts or [DEFAULTS.passes], sizes, extras
        )
    elif len(sizes) > 1:
        raise InputError("give one --size; only --node takes several")
    else:
        result = report.of_calls(model, counts or PASSES, sizes[0], device, rounds, memory, float32)
    print(json.dumps(result) if as_json else report.as_text(result))
    if output:
        report.save(result, output, with_plot=not node)


def soak(
    minutes: Annotated[
        float, typer.Option(min=0.01, help="Minutes to run after the warm-up.")
    ] = 20,
    warm_up_s: Annotated[float, typer.Option(min=0, help="Seconds before measuring begins.")] = 30,
    model: common.ModelFlag = DEFAULTS.model,
    passes: common.CountedPassesFlag = DEFAULTS.passes,
    device: common.DeviceFlag = DEFAULTS.device,
    size: Annotated[str, typer.Option(help="WIDTHxHEIGHT of the camera.")] = CAMERA_SIZES[0],
    rate: RateFlag = 30,
    black_box: Annotated[bool, typer.Option("--black-box", help="Record incidents too.")] = False,
) -> None:
    """Run the node for a long time. Fails if its memory grows or its heartbeat has a gap."""
    from sd_seg_ros.tools.benchmark import report

    plan = report.NodePlan(device, rate, 60 * minutes, warm_up_s)
    row = plan.measure(model, passes, common.parse_size(size), "black box" * black_box)
    print(markdown_table([row]))
    report.check_soak(row)
