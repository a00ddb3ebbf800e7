import json

import pytest

from sd_seg_ros import Segmenter
from support.commands import sd_seg
from support.robot_bags import PaintedLabels


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """`sd-seg run` on painted labels. Gives its outcome, its rows and its summary."""
    monkeypatch.setattr(Segmenter, "from_options", lambda options, passes: PaintedLabels())

    def call(source, *flags):
        folder = tmp_path / "out"
        outcome = sd_seg(capsys, "run", source, "-o", folder, "--overwrite", *flags)
        if not (folder / "summary.json").exists():
            return outcome, None, None
        rows = list(map(json.loads, (folder / "frames.jsonl").read_text().splitlines()))
        return outcome, rows, json.loads((folder / "summary.json").read_text())

    return call
