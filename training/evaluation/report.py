"""An evaluation's figures as JSON and as Markdown."""

from __future__ import annotations

import json
import math
from typing import Any

from sd_seg_ros.support.tables import markdown_table, plain

GROUPS = (
    ("model", "split", "frames", "passes", "sampling", "temperature"),
    ("miou", "global_accuracy", "class_accuracy", "ece", "mce", "weighted_mce", "nll", "brier"),
    ("auroc_entropy", "auroc_epistemic", "pavpu"),
    ("p_accurate_given_certain", "p_uncertain_given_inaccurate"),
    ("epistemic_low", "epistemic_usual", "epistemic_high"),
    ("free_iou", "others_free", "road_users_free"),
    (
        "flagged",
        "worst_tenth_flagged",
        "missed_tenth_flagged",
        "error_flagged",
        "error_let_through",
    ),
    ("parameters", "gflops", "time_ms", "peak_memory_mb", "peak_gpu_memory_mb"),
)

OF_TOWNS = ("frames", "miou", "ece", "auroc_epistemic", *GROUPS[-3], *GROUPS[-2])
# A key of the report whose value has named rows, its heading, and what the names are
TABLES = (
    ("odd_objects", "Odd objects", "group"),
    ("hazards", "Pasted hazards", "hazard"),
    ("clearance", "Clearance", "road"),
    ("robustness", "The flag", "condition"),
)


def as_json(report: dict[str, Any], indent: int | None = None) -> str:
    return json.dumps(_without_nan(report), indent=indent, allow_nan=False)


def as_markdown(report: dict[str, Any], pictures: bool = False) -> str:
    """With `pictures`, it shows those that `evaluate -o` puts beside it."""
    parts = [f"# {plain(report['model'])} on {report['split']}"]
    parts += [
        "Accuracy and calibration are in percent, but for `nll` (nats), `brier` and `epistemic`."
    ]
    parts += [markdown_table([{k: report[k] for k in keys if k in report}]) for keys in GROUPS]
    iou = [{"class": name, "IoU": value} for name, value in report["iou"].items()]
    parts += ["## Classes", markdown_table(iou)]
    if "miou_by_camera" in report:
        parts += ["## mIoU through other cameras", markdown_table([report["miou_by_camera"]])]
    parts += ["## Error ahead, against the share of frames flagged"]
    parts += ["![The error of the frames let through](flag.png)"] * pictures
    parts += [markdown_table(report["flag_curve"])]
    if towns := report.get("other_towns"):
        rows = [{"set": name, **{k: row[k] for k in OF_TOWNS}} for name, row in towns.items()]
        parts += ["## Other towns", markdown_table(rows)]
    for key, heading, column in TABLES:
        if key in report:
            rows = [{column: name, **row} for name, row in report[key].items()]
            parts += [f"## {heading}", markdown_table(rows)]
    if pictures:
        sweep = report["sweep"]
        parts += [
            "## Reliability",
            "![Accuracy against confidence, and the pixels in each bin](reliability.png)",
            "## Passes",
            f"Mean and deviation of {sweep['repeats']} trials on {sweep['frames']} frames.",
            "![Accuracy and calibration against the number of passes](sweep.png)",
            markdown_table(sweep["rows"]),
            "## Samples",
            "![Frames with their labels and uncertainty](samples.png)",
        ]
    return "\n\n".join(parts) + "\n"


def _without_nan(value: Any) -> Any:
    """JSON has no NaN."""
    if isinstance(value, dict):
        return {name: _without_nan(each) for name, each in value.items()}
    if isinstance(value, list):
        return [_without_nan(each) for each in value]
    return None if isinstance(value, float) and math.isnan(value) else value
