"""`sd-seg-train`."""

from typing import NoReturn

from sd_seg_ros.cli.app import new_app, run_app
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

app = new_app("Train and evaluate the models that sd-seg runs.")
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
    run_app(app)
