"""Sets a cut-out into a frame, so that it looks as if it stood there. Pictures are (H, W, C)."""

from __future__ import annotations

import cv2
import numpy as np
from PIL import Image

Random = np.random.Generator
Crop = tuple[np.ndarray, np.ndarray]  # uint8 (H, W, 3) and (H, W)
BLUR_REACH = 5  # pixels, of a pasted thing's softened edge


def solid(mask: np.ndarray) -> np.ndarray:
    """From 0 to 1, and without the specks of a model-labelled mask."""
    return (4 * cv2.blur(mask.astype(np.float32), (5, 5)) - 2).clip(0, 1)


def clouds(size: tuple[int, ...], cells: int, random: Random, flat: int = 1) -> np.ndarray:
    """Smooth noise, with so many cells across and `flat` times as many down."""
    coarse = random.standard_normal((flat * cells, cells), np.float32)
    return cv2.resize(coarse, size[::-1], interpolation=cv2.INTER_CUBIC)


def scaled(rgba: np.ndarray, height: float, width: float) -> np.ndarray:
    size = max(2, round(width)), max(2, round(height))
    return np.array(Image.fromarray(rgba).resize(size, Image.Resampling.BILINEAR))


def fitted(rgba: np.ndarray, longest: float) -> np.ndarray:
    scale = longest / max(rgba.shape[:2])
    return scaled(rgba, scale * rgba.shape[0], scale * rgba.shape[1])


def turned(rgba: np.ndarray, degrees: float) -> np.ndarray:
    image = Image.fromarray(rgba).rotate(degrees, Image.Resampling.BILINEAR, expand=True)
    return np.array(image.crop(image.getchannel("A").getbbox()))


def placed(rgba: np.ndarray, foot: tuple[int, int], size: tuple[int, ...]) -> np.ndarray:
    """A clear layer of this size, with the middle of the cut-out's lower edge at `foot`."""
    layer = Image.new("RGBA", (size[1], size[0]))
    row, column = foot
    layer.paste(Image.fromarray(rgba), (column - rgba.shape[1] // 2, row + 1 - rgba.shape[0]))
    return np.array(layer)


def blend(rgb: np.ndarray, colour: np.ndarray | float, alpha: np.ndarray) -> None:
    """Lays a colour, or a picture, over a float32 frame."""
    left, top, width, height = cv2.boundingRect((alpha > 0).view(np.uint8))
    box = np.s_[top : top + height, left : left + width]
    rgb[box] += (np.broadcast_to(colour, rgb.shape)[box] - rgb[box]) * alpha[box][:, :, None]


def set_in(rgb: np.ndarray, rgba: np.ndarray, foot: tuple[int, int], random: Random) -> np.ndarray:
    """Pastes into a float32 frame, under the frame's light. Returns the pixels that it covers."""
    whole = placed(rgba, foot, rgb.shape)
    covered = whole[:, :, 3] > 127
    if not covered.any():
        return covered
    left, top, columns, rows = cv2.boundingRect(whole[:, :, 3])
    box = np.s_[
        max(0, top - BLUR_REACH) : top + rows + BLUR_REACH,
        max(0, left - BLUR_REACH) : left + columns + BLUR_REACH,
    ]
    colour, alpha = whole[box][:, :, :3].astype(np.float32), whole[box][:, :, 3] / np.float32(255)
    inside = covered[box].astype(np.uint8)
    light, own = np.add(cv2.mean(rgb)[:3], 1), np.mean(cv2.mean(colour, inside)[:3]) + 1
    colour *= (light.mean() / own) ** random.uniform(0, 0.7) * (light / light.mean()) ** 0.7
    colour += (cv2.mean(rgb[box], inside)[:3] - colour) * random.uniform(0, 0.25)
    if random.random() < 0.5:  # the shadow in which it stands
        shade, width = np.zeros(covered.shape, np.float32), rgba.shape[1]
        axes = round(width * random.uniform(0.4, 0.7)), round(width * random.uniform(0.04, 0.15))
        centre = foot[1] + round(width * random.uniform(-0.2, 0.2)), foot[0] - axes[1] // 2
        cv2.ellipse(shade, centre, axes, 0, 0, 360, (random.uniform(0.2, 0.7),), -1)
        blend(rgb, 0.0, cv2.GaussianBlur(shade, (0, 0), min(3, 0.5 + width / 40)))
    sigma = random.uniform(0.3, 0.9)
    painted = cv2.GaussianBlur(colour.clip(0, 255) * alpha[:, :, None], (0, 0), sigma)
    rgb[box] *= 1 - cv2.GaussianBlur(alpha, (0, 0), sigma)[:, :, None]
    rgb[box] += painted
    return covered
