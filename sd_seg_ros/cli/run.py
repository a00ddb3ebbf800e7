"""`sd-seg run`, which does the node's work on recorded footage."""

from pathlib import Path
from typing import Annotated

import typer

from sd_seg_ros.cli import common
from sd_seg_ros.cli.common import open_footage
from sd_seg_ros.cli.parameters import ParamsFileFlag, SetFlag, read_parameters
from sd_seg_ros.inference.options import DEFAULTS
from sd_seg_ros.inference.segmenter import Segmenter
from sd_seg_ros.media.sources import part
from sd_seg_ros.safety.options import SafetyOptions
from sd_seg_ros.support.errors import InputError, cause_of, terminated_as_interrupted
from sd_seg_ros.support.files import holds_something, refuse_to_overwrite

HoldFlag = Annotated[float, typer.Option(help="Seconds that the flag stays up after a reason.")]
MaxAgeFlag = Annotated[float, typer.Option(help="A gap between frames of more seconds is stale.")]
FrozenFlag = Annotated[float, typer.Option(help="Seconds of one picture until frozen. 0 is off.")]
StampFlag = Annotated[float, typer.Option(help="A stamp older in seconds is late. 0 is off.")]
SAFETY = SafetyOptions()
PARAMETER_OF = {name: name for name in (*DEFAULTS.definitions(), "bit_depth")}
PARAMETER_OF |= {name: f"safety.{name}" for name in SAFETY.definitions()}


def run(
    context: typer.Context,
    source: common.SourceArgument,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write.")],
    against: Annotated[
        str, typer.Option(help="A topic with a cloud, a scan or depth, to check the clearance.")
    ] = "",
    turn: Annotated[
        float, typer.Option(min=0, max=90, help="Also check corridors this many degrees aside.")
    ] = 0.0,
    params_file: ParamsFileFlag = None,
    assignments: SetFlag = None,
    fov: common.FovFlag = None,
    model: common.ModelFlag = DEFAULTS.model,
    passes: common.PassesFlag = None,
    calibration: common.CalibrationFlag = None,
    device: common.DeviceFlag = DEFAULTS.device,
    backend: common.BackendFlag = DEFAULTS.backend,
    sampling: common.SamplingFlag = DEFAULTS.sampling,
    seed: common.SeedFlag = DEFAULTS.seed,
    threads: common.ThreadsFlag = DEFAULTS.threads,
    hold_s: HoldFlag = SAFETY.hold_s,
    max_age_s: MaxAgeFlag = SAFETY.max_age_s,
    frozen_s: FrozenFlag = SAFETY.frozen_s,
    max_stamp_age_s: StampFlag = SAFETY.max_stamp_age_s,
    dataset: Annotated[
        Path | None, typer.Option(help="Also save frames and masks here, to correct and train on.")
    ] = None,
    every: Annotated[int, typer.Option(min=1, help="Take only every Nth frame.")] = 1,
    topic: common.TopicFlag = None,
    frames: common.FramesFlag = ":",
    overwrite: common.OverwriteFlag = False,
    bit_depth: common.BitDepthFlag = 0,
) -> None:
    """Run the nodes on SOURCE, without ROS. Writes report.html, summary.json and frames.jsonl."""
    given = {
        PARAMETER_OF[flag]: str(value)
        for flag, value in context.params.items()
        if flag in PARAMETER_OF and context.get_parameter_source(flag).name != "DEFAULT"  # type: ignore[union-attr]
    }
    parameters = read_parameters(params_file, assignments, given)
    footage = part(open_footage(source, topic, parameters.node.bit_depth), frames, every)
    if not overwrite:
        refuse_to_overwrite(output)
    if dataset and holds_something(dataset):  # even with --overwrite: corrections are hours of work
        raise InputError(f"{dataset} is not empty, and may hold corrected masks: choose another")

    from sd_seg_ros.replay.results import ResultFolder, check_apart
    from sd_seg_ros.replay.robot import Replay
    from sd_seg_ros.replay.starter_set import StarterSet
    from sd_seg_ros.replay.steps import Step
    from sd_seg_ros.replay.verdict import findings

    check_apart(Path(source).expanduser(), output)
    replay = Replay(footage, parameters.robot, against, turn, fov)
    segmenter = Segmenter.from_options(parameters.segmenter, passes=parameters.passes)
    results = ResultFolder(output, segmenter, parameters.robot)
    starter = StarterSet(dataset, segmenter.classes, segmenter.colours) if dataset else None
    card, caveats = results.card, list(footage.caveats)
    try:
        with terminated_as_interrupted():
            for step in replay.steps(segmenter):
                results.add(step)
                if starter and isinstance(step, Step) and step.report.segmentation:
                    starter.add(step.report.frame, step.report.segmentation.labels)
    except (KeyboardInterrupt, Exception) as error:
        why = cause_of(error) if isinstance(error, Exception) else "it was interrupted"
        of_all = f" of {footage.count}" if footage.count else ""
        if isinstance(error, Exception) or not footage.live:  # Ctrl-C is how a camera ends
            results.abandon(
                source, [*caveats, f"the run ended after {card.frames}{of_all} frames: {why}"]
            )
            raise
    results.finish(source, caveats)
    lines = [
        *(f"Not the whole recording: {each}." for each in caveats),
        *(x.text for x in findings(card)),
    ]
    print(*lines, f"Results are in {output}", sep="\n")
    if dataset:
        print(
            f"Correct the model-labelled masks in {dataset}, then run: "
            f"sd-seg-train fit --data {dataset} --init {segmenter.source} -o DIR"
        )
    if first := card.first_unreadable:
        raise InputError(f"{first} ({card.unreadable} unreadable in all; see frames.jsonl)")
