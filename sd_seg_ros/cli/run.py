"""`sd-seg run`, which does the node's work on recorded footage."""

from pathlib import Path
from typing import Annotated

import typer

from sd_seg_ros.cli import common
from sd_seg_ros.cli.common import open_footage
from sd_seg_ros.inference.options import DEFAULTS, SegmenterOptions
from sd_seg_ros.inference.segmenter import Segmenter
from sd_seg_ros.media.sources import part
from sd_seg_ros.perception import Perception
from sd_seg_ros.safety.options import SafetyOptions
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.files import holds_something, refuse_to_overwrite

HoldFlag = Annotated[float, typer.Option(help="Seconds that the flag stays up after a reason.")]
MaxAgeFlag = Annotated[float, typer.Option(help="A gap between frames of more seconds is stale.")]
FrozenFlag = Annotated[float, typer.Option(help="Seconds of one picture until frozen. 0 is off.")]
StampFlag = Annotated[float, typer.Option(help="A stamp older in seconds is late. 0 is off.")]
SAFETY = SafetyOptions()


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
    """Segment SOURCE without ROS. Writes labels/, unknown/, views/, frames.jsonl, report.html."""
    footage = part(open_footage(source, topic, bit_depth), frames, every)
    if footage.simulated:  # its world may stand still, and its recorder may have the wall clock
        frozen_s = max_stamp_age_s = 0
    options = SafetyOptions(max_age_s, hold_s, frozen_s=frozen_s, max_stamp_age_s=max_stamp_age_s)
    longest_s = SAFETY.definitions()["max_age_s"].high
    gap_s = min(every * max_age_s, longest_s)  # frames skipped by --every are not a gap
    options = options.updated({"max_age_s": gap_s})
    if not overwrite:
        refuse_to_overwrite(output)
    if dataset and holds_something(dataset):  # even with --overwrite: corrections are hours of work
        raise InputError(f"{dataset} is not empty, and may hold corrected masks: choose another")

    from sd_seg_ros.replay.recording import replay
    from sd_seg_ros.replay.results import ResultFolder, check_apart
    from sd_seg_ros.replay.starter_set import StarterSet

    check_apart(Path(source).expanduser(), output)
    wanted = model, passes, device, backend, sampling, seed, str(calibration or "")
    segmenter = Segmenter.from_options(SegmenterOptions(*wanted))
    results = ResultFolder(output, segmenter.classes)
    starter = StarterSet(dataset, segmenter.classes, segmenter.colours) if dataset else None
    tally = replay(footage, Perception(segmenter, options), results, starter)
    if not results.close(source, str(segmenter)):
        cause = tally.unreadable[0] if tally.unreadable else "SOURCE has no frames"
        raise InputError(f"{cause}. No frame could be read, so {output} is as it was")
    print(f"{tally}. Results are in {output}")
    if dataset:
        print(
            f"Correct the model-labelled masks in {dataset}, then run: "
            f"sd-seg-train fit --data {dataset} --init {segmenter.source} -o DIR"
        )
    if errors := tally.unreadable:
        raise InputError(f"{errors[0]} ({len(errors)} unreadable in all; see frames.jsonl)")
