"""Fine-tuning on frames that lack some of the model's classes."""

from dataclasses import replace

import torch

from sd_seg_ros.network.catalogue import find_model
from sd_seg_ros.network.weights import load_model
from sd_seg_training.data import Dataset
from sd_seg_training.recipe import load_recipe
from sd_seg_training.train.fit import Job, fit
from sd_seg_training.train.loop import quick_miou


def test_unseen_classes_are_kept_while_a_new_one_is_learnt(toy_data, camvid, tmp_path):
    """The toy frames show sky, road, and red boxes, which here are a new class."""
    start, cpu = load_model(find_model("sprint-2")), torch.device("cpu")
    toy = Dataset(toy_data).load("val")
    toy = replace(
        toy,
        labels=[labels.masked_fill(labels == 9, 11) for labels in toy.labels],
        classes=(*toy.classes, "box"),
        colours=(*toy.colours, (9, 9, 9)),
    )
    recipe = load_recipe("finetune").updated({"steps": 80, "crop_size": 64, "warmup_steps": 5})
    tuned = fit(Job(start.architecture, toy, toy, 0, cpu), recipe, tmp_path, start)
    assert quick_miou(tuned, toy, cpu) > 70
    street = Dataset(camvid).stream("val").only([0, 50])

    def cars_seen(model):
        images = model.normalise(torch.stack(street.images).permute(0, 3, 1, 2))
        is_car = torch.stack(street.labels)[:, 2::4, 2::4] == 8
        return (model.network.eval()(images).argmax(1)[is_car] == 8).float().mean()

    assert cars_seen(tuned) > 0.6 * cars_seen(start) > 0.4
