"""What other light and other cameras do to a picture. Tensors are uint8 (3, H, W)."""

from __future__ import annotations

import cv2
import numpy as np
import torch
from torch import Tensor

from sd_seg_ros.media.images import decode_image

LUMINANCE = np.array([0.299, 0.587, 0.114])


def relight(rgb: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Another gamma, exposure, white balance and saturation, for a picture (H, W, 3)."""
    gamma, gain, saturation = np.exp(random.uniform(-1, 1, 3) * (0.35, 0.3, 0.3))
    balance = np.exp(random.uniform(-0.07, 0.07, 3))
    curves = (gain * np.linspace(0, 1, 256)[None, :, None] ** gamma).clip(0, 1) * balance
    lit = cv2.LUT(rgb, (255 * curves).round().clip(0, 255).astype(np.uint8))
    return cv2.transform(lit, saturation * np.eye(3) + (1 - saturation) * LUMINANCE)


def through_a_cheap_lens(rgb: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Tinted and dimmed towards its edges, and sometimes without colour."""
    if random.random() < 0.15:
        return cv2.transform(rgb, np.tile(LUMINANCE, (3, 1)))
    gains = np.exp(random.normal(-0.1, 0.15, (3, 3, 1)) + random.normal(0, 0.16, (3, 3, 3)))
    gains[1, 1] = 1
    gain = cv2.resize(gains.astype(np.float32), rgb.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    return cv2.multiply(rgb, gain, dtype=cv2.CV_8U)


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
        rgb = image.permute(1, 2, 0).contiguous().numpy()
        image = torch.from_numpy(cv2.GaussianBlur(rgb, (5, 5), random.uniform(0.3, 1.0)))
        image = image.permute(2, 0, 1)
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
