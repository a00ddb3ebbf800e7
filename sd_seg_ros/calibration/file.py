"""The calibration file: what is normal for one model at one site. docs/safety.md has the format.

`sd_seg_ros.calibration.fitting` makes one.
"""

from __future__ import annotations

import base64
import math
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from sd_seg_ros.calibration.novelty import Familiarity
from sd_seg_ros.safety.options import Thresholds
from sd_seg_ros.safety.region import Region
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.files import check_format_version, read_yaml, write_atomically

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Calibration:
    model: str  # a shipped name, or the path that the weights had
    fingerprint: str  # the model's
    frames: int
    false_alarm_rate: float
    region: Region
    thresholds: Thresholds
    # How `expected_error` and `epistemic` scale with the number of passes
    factors_by_passes: dict[int, tuple[float, float]]
    familiarity: Familiarity

    def thresholds_at(self, passes: int) -> Thresholds:
        known = sorted(self.factors_by_passes)
        error, epistemic = (
            float(np.interp(math.log(passes), np.log(known), factors))
            for factors in zip(*(self.factors_by_passes[count] for count in known), strict=True)
        )
        fitted = self.thresholds
        return Thresholds(
            fitted.expected_error * error, fitted.epistemic * epistemic, fitted.novelty
        )

    def check_model(self, file: object, model: str, fingerprint: str) -> None:
        if self.fingerprint != fingerprint:
            raise InputError(
                f"{file} was made for the model {self.model} ({self.fingerprint}), not for "
                f"{model} ({fingerprint}): use that model, or run `sd-seg calibrate`"
            )

    def as_dict(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "model": self.model,
            "fingerprint": self.fingerprint,
            "frames": self.frames,
            "false_alarm_rate": self.false_alarm_rate,
            "region": asdict(self.region),
            "thresholds": asdict(self.thresholds),
            "factors_by_passes": {k: list(v) for k, v in self.factors_by_passes.items()},
            "familiarity": {
                name: base64.b64encode(array.astype("<f4").tobytes()).decode()
                for name, array in asdict(self.familiarity).items()
            },
        }

    @classmethod
    def from_dict(cls, values: dict[str, Any], source: str) -> Calibration:
        """`source` names the file in errors."""
        try:
            check_format_version(values, FORMAT_VERSION)
            factors = {
                int(k): (float(a), float(b)) for k, (a, b) in values["factors_by_passes"].items()
            }
            if not factors or not all(
                0 < x < math.inf for k, v in factors.items() for x in (k, *v)
            ):
                raise InputError("factors_by_passes must hold numbers above 0")
            return cls(
                str(values["model"]),
                str(values["fingerprint"]),
                int(values["frames"]),
                float(values["false_alarm_rate"]),
                Region.complete(values["region"]),
                Thresholds.complete(values["thresholds"]),
                factors,
                _decode_familiarity(values["familiarity"]),
            )
        except InputError as error:
            raise InputError(f"{source}: {error}") from error
        except KeyError as error:
            raise InputError(f"{source} is no whole calibration: it lacks {error}") from error
        except (AttributeError, TypeError, ValueError) as error:
            raise InputError(f"{source} is a damaged calibration: {error}") from error

    def save(self, path: Path) -> None:
        text = yaml.safe_dump(self.as_dict(), sort_keys=False, allow_unicode=True)
        write_atomically(path, text.encode())

    @classmethod
    def load(cls, path: Path) -> Calibration:
        return cls.from_dict(read_yaml(path), str(path))


def _decode_familiarity(texts: dict[str, str]) -> Familiarity:
    mean, scale, axes, variances, other = arrays = [
        np.frombuffer(base64.b64decode(texts[field.name]), "<f4") for field in fields(Familiarity)
    ]
    whole = len(scale) == len(mean) and len(axes) == len(variances) * len(mean) > 0
    sound = np.isfinite(np.concatenate(arrays)).all() and (np.r_[scale, variances, other] > 0).all()
    if not (whole and len(other) == 1 and sound):
        raise ValueError("its familiarity was cut short or changed")
    return Familiarity(mean, scale, axes.reshape(-1, len(mean)), variances, other)
