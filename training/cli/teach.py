"""`sd-seg-train teach`."""

from pathlib import Path
from typing import Annotated

import typer

from sd_seg_ros.cli import common
from sd_seg_ros.inference.options import DEFAULTS
from sd_seg_ros.media.sources import SOURCE_HELP, open_source
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.files import check_writable
from sd_seg_training.cli import flags
from sd_seg_training.recipe import load_recipe

FOOTAGE_FRAMES, MOST_MARKED = 120, 200


def teach(
    footage: Annotated[list[str], typer.Option(help=f"{SOURCE_HELP} Repeat it for more.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The run's folder.")],
    data: Annotated[
        Path | None, typer.Option(help="Frames with a few marks. Without them, vista labels.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(help="vista_fast (the default with --data), vista, or their file.")
    ] = None,
    student: Annotated[
        bool, typer.Option("--student", help="Also distil a sprint: student.safetensors.")
    ] = False,
    keep_classes: Annotated[
        bool, typer.Option("--keep-classes", help="Add the marks' classes to the model's own.")
    ] = False,
    from_backbone: Annotated[
        bool, typer.Option("--from-backbone", help="Use no shipped weights, for commercial use.")
    ] = False,
    cutouts: flags.Cutouts = None,
    steps: flags.Steps = None,
    topic: common.TopicFlag = None,
    bit_depth: common.BitDepthFlag = 0,
    classes: flags.Classes = None,
    unmarked: flags.Unmarked = None,
    terms: flags.Terms = None,
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 1, help="Seed of the run.")] = 0,
    device: common.DeviceFlag = DEFAULTS.device,
) -> None:
    """Teach a model your site in minutes, and write model.safetensors. Run it again to resume."""
    if from_backbone and (keep_classes or cutouts or not data):
        raise InputError(
            "--from-backbone needs --data, and rules out --keep-classes and --cutouts, which "
            "bring other sets' terms"
        )
    if keep_classes and not data:
        raise InputError("--keep-classes adds the classes of --data: name that set")
    if (output / "model.safetensors").exists() and not (
        output / ("head" if data else "student")
    ).exists():
        raise InputError(f"{output} holds another run's model: choose another folder")
    recipes = "teach", "teach_student" if data else "teach_unmarked"
    of_head, of_student = (load_recipe(name).lasting(steps) for name in recipes)
    sources = [open_source(each, topic, bit_depth) for each in footage]
    check_writable(output)

    from sd_seg_ros.inference.devices import choose_device
    from sd_seg_ros.network.catalogue import find_model
    from sd_seg_ros.network.presets import preset
    from sd_seg_ros.network.vista import Vista
    from sd_seg_ros.network.weights import load_model
    from sd_seg_training.data import Dataset
    from sd_seg_training.data.cutouts import Cutouts
    from sd_seg_training.teach import site_report
    from sd_seg_training.teach.footage import spread_frames
    from sd_seg_training.teach.site import Lesson
    from sd_seg_training.train.lineage import lineage_of

    name = model or ("vista_fast" if data else "vista")
    start = None if from_backbone else load_model(find_model(name))
    architecture = start.architecture if start else preset(name)
    own = [data, *map(Path, footage), cutouts]
    lineage = lineage_of(architecture, [start], own, terms or ())
    marked = None
    if data:
        if not isinstance(architecture, Vista) or architecture.site_head:
            raise InputError(
                f"marks teach a vista or a vista_fast with one head, and {name} is not"
            )
        marked = Dataset(data, classes=classes, unmarked=unmarked, set_aside=False).load("train")
        marked = marked.only(marked.labelled(MOST_MARKED))
    frames, pasted = (
        spread_frames(sources, FOOTAGE_FRAMES),
        Cutouts.read(cutouts) if cutouts else None,
    )
    lesson, teacher = Lesson(frames, output, seed, choose_device(device), pasted), start
    if marked:
        teacher = lesson.from_marks(marked, architecture, start, keep_classes, of_head, lineage)
    if teacher and (student or not marked):
        sprint = None if from_backbone else load_model(find_model("sprint"))
        lineage = {**lineage, **(sprint.lineage if sprint else {})}
        small = lesson.distil(
            teacher, sprint, of_student, lineage, "student" if marked else "model"
        )
        if not marked:
            site_report.write(output, small, frames)
    weights = output / "model.safetensors"
    print(f"Wrote {weights}. Look at {output / 'report.md'}, and use it with model:={weights}")
    if student and marked:
        print(f"{output / 'student.safetensors'} is its student, for camera rate on a CPU")
