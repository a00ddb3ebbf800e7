"""`sd-seg run`: the node's job, on files."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from sd_seg_ros.cli import common
from sd_seg_ros.errors import InputError
from sd_seg_ros.files import holds_something, refuse_to_overwrite
from sd_seg_ros.inference.options import DEFAULTS
from sd_seg_ros.media.sources import open_source, part
from sd_seg_ros.progress import track
from sd_seg_ros.safety.options import SafetyOptions
from sd_seg_ros.safety.reasons import names

HoldFlag = Annotated[float, typer.Option(help="Seconds that the flag stays up. Stills have none.")]
HOLD_S = SafetyOptions().hold_s


def run(
    source: common.SourceArgument,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write.")],
    model: common.ModelFlag = DEFAULTS.model,
    passes: common.PassesFlag = DEFAULTS.passes,
    calibration: common.CalibrationFlag = None,
    device: common.DeviceFlag = DEFAULTS.device,
    backend: common.BackendFlag = DEFAULTS.backend,
    sampling: common.SamplingFlag = DEFAULTS.sampling,
    seed: common.SeedFlag = DEFAULTS.seed,
    hold_s: HoldFlag = HOLD_S,
    dataset: Annotated[
        Path | None, typer.Option(help="Also save frames and their masks here, to correct and fit.")
    ] = None,
    every: Annotated[int, typer.Option(min=1, help="Take only every Nth frame.")] = 1,
    topic: common.TopicFlag = None,
    frames: common.FramesFlag = ":",
    overwrite: common.OverwriteFlag = False,
) -> None:
    """Segment SOURCE without ROS: labels/*.png, unknown/*.png, views/*.jpg and frames.jsonl."""
    footage, options = part(open_source(source, topic), frames, every), SafetyOptions(hold_s=hold_s)
    if not overwrite:
        refuse_to_overwrite(output)
    if dataset and holds_something(dataset):  # even with --overwrite: corrections are hours of work
        raise InputError(f"{dataset} is not empty, and may hold corrected masks: choose another")

    from sd_seg_ros.cli.results import ResultFolder
    from sd_seg_ros.cli.starter_set import StarterSet
    from sd_seg_ros.inference.segmenter import Segmenter
    from sd_seg_ros.safety.footage import judge_footage

    segmenter = Segmenter(model, passes, device, backend, sampling, seed, calibration)
    results = ResultFolder(output, segmenter.colours)
    starter = StarterSet(dataset, segmenter.classes, segmenter.colours) if dataset else None
    tally: Counter[str] = Counter()
    unreadable: list[InputError] = []
    judged_frames = judge_footage(segmenter, footage.frames(), options)
    for judged in track(judged_frames, "segmenting", footage.count):
        results.add(judged)
        if starter and judged.result:
            starter.add(judged.frame, judged.result.labels)
        tally.update(names(judged.verdict.reasons), frames=1, unsafe=judged.verdict.unsafe)
        if isinstance(judged.frame.picture, InputError):
            unreadable.append(judged.frame.picture)

    total, unsafe = tally.pop("frames", 0), tally.pop("unsafe", 0)
    why = ", ".join(f"{name} {count}" for name, count in tally.most_common())
    print(f"{unsafe:d} of {total} frames unsafe{why and f' ({why})'}. Results are in {output}")
    if dataset:
        print(
            f"Correct the model-labelled masks in {dataset}, then run: "
            f"sd-seg-train fit --data {dataset} --init {segmenter.source} -o DIR"
        )
    if unreadable:
        raise InputError(f"{unreadable[0]} ({len(unreadable)} unreadable in all; see frames.jsonl)")
