"""Fits and evaluates the models that `sd_seg_ros` runs. Installed as `sd_seg_training`."""

from sd_seg_ros.moved import MovedModules

_MOVED = MovedModules(
    __name__,
    {
        "fit": "fitting.fit",
        "trainer": "fitting.trainer",
        "loop": "fitting.loop",
        "recipe": "fitting.recipe",
        "augment": "fitting.augment",
        "artefacts": "data.artefacts",
        "frames": "fitting.frames",
        "loss": "fitting.loss",
        "optimiser": "fitting.optimiser",
        "transfer": "fitting.transfer",
        "temperature": "fitting.temperature",
        "team": "fitting.distributed",
        "layout": "fitting.memory_format",
        "evaluate": "evaluation.evaluate",
        "metrics": "evaluation.metrics",
        "pavpu": "evaluation.pavpu",
        "cost": "evaluation.cost",
        "plots": "evaluation.plots",
        "report": "evaluation.report",
        "robustness": "evaluation.robustness",
        "reproduce": "reproduction.reproduce",
        "studies": "reproduction.studies",
    },
)
