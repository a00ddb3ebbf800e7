"""`sd-seg-train`."""

from typing import NoReturn

from sd_seg_ros.cli import common
from sd_seg_training.cli import (
    download,
    evaluate,
    fit,
    label,
    recalibrate,
    refine,
    reproduce,
    run,
    teach,
)

app = common.new_app("Train and evaluate the models that sd-seg runs.")
for command in (
    label.label,
    teach.teach,
    download.download,
    refine.refine,
    fit.fit,
    run.run,
    recalibrate.recalibrate,
    evaluate.evaluate,
    reproduce.reproduce,
):
    app.command()(command)


def main() -> NoReturn:
    common.run_app(app)
