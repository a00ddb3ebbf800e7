"""What other light and other cameras do to a picture. Images are uint8 (3, H, W)."""

from __future__ import annotations

import cv2
import numpy as np
import torch
from torch import Tensor
from torchvision.transforms.v2 import functional as transforms

from sd_seg_ros.media.images import decode_image


def relight(image: Tensor, random: np.random.Generator) -> Tensor:
    """Another gamma, exposure, white balance and saturation."""
    gamma, gain, saturation = np.exp(random.uniform(-1, 1, 3) * (0.35, 0.3, 0.3))
    balance = torch.from_numpy(np.exp(random.uniform(-0.07, 0.07, (3, 1))))
    curves = transforms.adjust_gamma(torch.linspace(0, 1, 256)[None], gamma, gain) * balance
    lit = curves.to(image.device, torch.float32).gather(1, image.flatten(1).long())
    lit = transforms.adjust_saturation(lit.view(image.shape), saturation)
    return transforms.to_dtype(lit, torch.uint8, True)


def in_bad_light(image: Tensor, random: np.random.Generator) -> Tensor:
    """Uneven haze, overexposure or a dim scene's grain, through which a person could still see."""
    if (kind := random.integers(3)) == 0:
        return add_noise(image, random.uniform(6, 18), random)
    if kind == 1:
        return (image * random.uniform(1.2, 2)).clamp(max=255).byte()
    corners = random.uniform(0.3, 1, (2, 2)) * random.uniform(0.2, 0.7)
    haze = cv2.resize(corners.astype(np.float32), (image.shape[2], image.shape[1]))
    veil = torch.from_numpy(haze).to(image.device)
    return (image * (1 - veil) + random.uniform(170, 255) * veil).byte()


def degrade(image: Tensor, random: np.random.Generator, chance: float) -> Tensor:
    """Each artefact with probability `chance`, in the order in which a camera adds them."""
    if random.random() < chance:
        image = transforms.gaussian_blur(image, [5, 5], [random.uniform(0.3, 1.0)] * 2)
    if random.random() < chance:
        image = add_noise(image, random.uniform(1, 8), random)
    if random.random() < chance:
        image = demosaic(image)
    if random.random() < chance:
        image = jpeg(image, int(random.integers(50, 96)))
    return image


def add_noise(image: Tensor, sigma: float, random: np.random.Generator) -> Tensor:
    noise = torch.from_numpy(random.standard_normal(image.shape, dtype=np.float32))
    return (image + sigma * noise.to(image.device)).round().clamp(0, 255).byte()


def jpeg(image: Tensor, quality: int) -> Tensor:
    """By OpenCV, since torchvision's codecs are deprecated."""
    bgr = image.flip(0).permute(1, 2, 0).contiguous().cpu().numpy()
    data = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return torch.from_numpy(decode_image(data.tobytes())).permute(2, 0, 1).to(image.device)


def demosaic(image: Tensor) -> Tensor:
    """The picture as an RGGB sensor and a bilinear demosaic would deliver it."""
    red, green, blue = image.cpu().numpy()
    mosaic = green.copy()
    mosaic[::2, ::2], mosaic[1::2, 1::2] = red[::2, ::2], blue[1::2, 1::2]
    rgb = cv2.cvtColor(mosaic, cv2.COLOR_BayerBG2RGB)
    return torch.from_numpy(rgb).permute(2, 0, 1).to(image.device)
