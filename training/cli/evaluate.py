"""`sd-seg-train`."""

import json
import math
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

from sd_seg_ros.cli import common
from sd_seg_ros.inference.options import DEFAULTS
from sd_seg_ros.media.images import list_images
from sd_seg_ros.tables import markdown_table
from sd_seg_training.recipe import load_recipe

app = common.new_app("Train and evaluate the models that sd-seg runs.")

DataFlag = Annotated[
    Path, typer.Option(envvar="CAMVID_DIR", help="A folder with train/, trainannot/ and so on.")
]


@app.command()
def fit(
    data: DataFlag,
    output: Annotated[Path, typer.Option("--output", "-o", help="The run's folder.")],
    model: Annotated[str, typer.Option(help="sprint, lite, medium, large or baseline.")] = "sprint",
    recipe: Annotated[str, typer.Option(help="A shipped recipe's name, or a YAML file.")] = "fast",
    steps: Annotated[int | None, typer.Option(help="Instead of the recipe's.")] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 1, help="Seed of the run.")] = 0,
    device: common.DeviceFlag = DEFAULTS.device,
) -> None:
    """Train on `train`, calibrate, and write model.safetensors. Run it again to resume."""
    plan = load_recipe(recipe).updated({} if steps is None else {"steps": steps})

    from sd_seg_ros.inference.devices import choose_device
    from sd_seg_ros.network.presets import preset
    from sd_seg_training import fit as fitting
    from sd_seg_training.data import load_split

    architecture, where = preset(model), choose_device(device)
    train, val = load_split(data, "train"), load_split(data, "val")
    fitting.fit(architecture, train, val, plan, output, seed, where)
    print(f"Wrote {output / fitting.WEIGHTS}")


@app.command()
def evaluate(
    data: DataFlag,
    model: common.ModelFlag = DEFAULTS.model,
    split: Annotated[str, typer.Option(help="train, val or test.")] = "test",
    passes: common.PassesFlag = DEFAULTS.passes,
    device: common.DeviceFlag = DEFAULTS.device,
    backend: common.BackendFlag = DEFAULTS.backend,
    sampling: common.SamplingFlag = DEFAULTS.sampling,
    seed: common.SeedFlag = DEFAULTS.seed,
    calibration: common.CalibrationFlag = None,
    temperature: Annotated[
        float | None, typer.Option(help="Instead of the model's; 1 is none.")
    ] = None,
    cameras: Annotated[
        bool, typer.Option("--cameras", help="Also mIoU after JPEG, demosaicing and the like.")
    ] = False,
    robustness: Annotated[
        bool, typer.Option("--robustness", help="Also the flag on clean and on faulty frames.")
    ] = False,
    foreign: Annotated[
        Path | None, typer.Option(help="A folder of foreign frames; implies --robustness.")
    ] = None,
    every: Annotated[int, typer.Option(min=1, help="Try the faults on every Nth frame.")] = 1,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Accuracy and calibration on a labelled split, in percent."""
    strangers = list_images(foreign) if foreign else []

    from sd_seg_ros.inference.segmenter import Segmenter
    from sd_seg_training import evaluate as measures
    from sd_seg_training.data import load_split
    from sd_seg_training.robustness import robustness as robustness_report

    segmenter = Segmenter(model, passes, device, backend, sampling, seed, calibration)
    if temperature is not None:
        segmenter.model = replace(segmenter.model, temperature=temperature)
    frames = load_split(data, split)
    report: dict[str, Any] = {
        "model": segmenter.model.name,
        "split": split,
        "frames": len(frames),
        "passes": passes,
        "temperature": segmenter.model.temperature,
        **measures.evaluate(segmenter, frames),
    }
    if cameras:
        report["miou_by_camera"] = measures.miou_by_camera(segmenter, frames)
    if robustness or foreign:
        report["robustness"] = robustness_report(segmenter, frames, strangers, every)
    print(json.dumps(_without_nan(report)) if as_json else _as_tables(report))


def _without_nan(value: Any) -> Any:
    """JSON has no NaN."""
    if isinstance(value, dict):
        return {name: _without_nan(each) for name, each in value.items()}
    return None if isinstance(value, float) and math.isnan(value) else value


def _as_tables(report: dict[str, Any]) -> str:
    tables = [[{name: value for name, value in report.items() if not isinstance(value, dict)}]]
    tables += [[{"": key, **report[key]}] for key in ("iou", "miou_by_camera") if key in report]
    if "robustness" in report:
        tables.append([{"": name, **row} for name, row in report["robustness"].items()])
    return "\n\n".join(map(markdown_table, tables))


def main() -> NoReturn:
    common.run_app(app)
