"""`TrueLabels` as an export, so that the real perception node can serve the traced camera."""

from __future__ import annotations

import json

import onnx

from sd_seg_ros.inference.engines.onnx_sessions import METADATA_KEY
from sd_seg_ros.inference.export_runner import FORMAT_VERSION
from sd_seg_ros.tools.simulation.courses import TRACED_SIZE
from sd_seg_ros.tools.simulation.true_labels import CLASSES, ODD, ROAD, SHADE

COLOURS = (128, 128, 128), (128, 64, 128), (128, 0, 0), (64, 0, 128), (64, 64, 0)


def label_reader() -> bytes:
    size = "{},{}".format(*TRACED_SIZE)
    maps = ", ".join(
        f"float[1,{size}] {name}" for name in ("confidence", "entropy", "epistemic", "unknown")
    )
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : 17]>
        true_labels (float[1,3,{size}] image) => (int64[1,{size}] labels, {maps},
            float[1,3] features)
        <int64 red = {{0}}, float levels = {{{255 / SHADE}}}, float odd = {{{ODD}}},
         float road = {{{ROAD}}}, float one = {{1}}, float nought = {{0}}>
        {{
            channel = Gather <axis = 1> (image, red)
            scaled = Mul (channel, levels)
            drawn = Floor (scaled)
            is_odd = Equal (drawn, odd)
            unknown = Cast <to = 1> (is_odd)
            named = Where (is_odd, road, drawn)
            labels = Cast <to = 7> (named)
            entropy = Min (channel, nought)
            epistemic = Mul (channel, nought)
            confidence = Max (channel, one)
            features = ReduceMean <axes = [2, 3], keepdims = 0> (image)
        }}""")
    description = {
        "format_version": FORMAT_VERSION,
        "model": "true_labels",
        "origin": {"fingerprint": "", "calibration": {}, "lineage": {}},
        "calibration": None,
        "passes": 10,
        "classes": CLASSES,
        "colours": COLOURS,
    }
    onnx.helper.set_model_props(model, {METADATA_KEY: json.dumps(description)})
    for node in model.graph.node:
        node.name = node.output[0]
    return model.SerializeToString()
