"""The two pretrained models that help to label: SAM 2 outlines boxes, and DETR finds objects."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sd_seg_training.precision import training_dtype

# Ravi et al. (2024) and Carion et al. (2020), both by Meta AI, under Apache-2.0
SAM, DETR = "facebook/sam2.1-hiera-tiny", "facebook/detr-resnet-50"
SAM_SIDE = 512  # half of its usual input, which is still no less than a training frame
LEAST_SCORE = 0.7  # of a detection
MEAN, STD = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[:, :, None, None]
CPU = torch.device("cpu")


class Outliner:
    def __init__(self) -> None:
        from transformers import Sam2Config, Sam2Model

        config: Any = Sam2Config.from_pretrained(SAM)
        config.prompt_encoder_config.image_size = SAM_SIDE
        config.vision_config.backbone_feature_sizes = [[SAM_SIDE // n] * 2 for n in (4, 8, 16)]
        self._model = Sam2Model.from_pretrained(SAM, config=config).eval()

    def __call__(self, rgb: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        """A bool mask for each box: (left, top, right, bottom), as shares of the picture."""
        image = functional.interpolate(_normalised(rgb), (SAM_SIDE, SAM_SIDE), mode="bilinear")
        corners = torch.from_numpy(boxes * SAM_SIDE).float()[None]
        answer = _call(self._model, image, input_boxes=corners, multimask_output=False)
        logits = functional.interpolate(
            answer.pred_masks[0].float(), rgb.shape[:2], mode="bilinear"
        )
        return logits[:, 0].numpy() > 0


class Detector:
    def __init__(self) -> None:
        from transformers import DetrForObjectDetection

        self._model = DetrForObjectDetection.from_pretrained(DETR).eval()

    def __call__(self, rgb: np.ndarray) -> np.ndarray:
        """The boxes of the objects that it is sure of, in the form that `Outliner` takes."""
        answer = _call(self._model, _normalised(rgb))
        scores = answer.logits[0].float().softmax(1)[:, :-1].amax(1)
        return corners_of(answer.pred_boxes[0, scores > LEAST_SCORE].float().numpy())


def corners_of(boxes: np.ndarray) -> np.ndarray:
    """From rows of (centre x, centre y, width, height)."""
    return np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2]).clip(0, 1)


def _normalised(rgb: np.ndarray) -> Tensor:
    return (torch.tensor(rgb).permute(2, 0, 1)[None] / 255 - MEAN) / STD


def _call(model: Any, image: Tensor, **more: object) -> Any:
    dtype = training_dtype("auto", CPU)
    with torch.no_grad(), torch.autocast("cpu", dtype, enabled=dtype is not None):
        return model(pixel_values=image, **more)
