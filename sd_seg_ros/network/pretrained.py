"""Where a backbone's weights come from: a folder, the Hugging Face cache, or Hugging Face."""

from __future__ import annotations

import hashlib
import logging
import os
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.files import write_atomically

log = logging.getLogger(__name__)

FOLDER_VARIABLE = "SD_SEG_BACKBONE_DIR"
FILE = "model.safetensors"
LIBRARIES = ("timm", "huggingface_hub", "torchvision")


class BackboneError(InputError):
    """The backbone is not to be had. The model's own file is not at fault."""


@dataclass(frozen=True)
class Pretrained:
    """One file of weights. A `folder` that is given is the only place where it is looked for."""

    timm_name: str
    sha256: str
    megabytes: int

    @property
    def repository(self) -> str:
        return f"timm/{self.timm_name}"

    @property
    def file_name(self) -> str:
        """Its name in a user's folder, where the name that it has on the hub does too."""
        return f"{self.timm_name}.safetensors"

    def find(self, folder: str = "") -> Path | None:
        """The file, if it can be used without the network."""
        if not all(map(find_spec, LIBRARIES)):
            return None
        if named := _named(folder):
            paths = (named / self.file_name, named / FILE)
            return next((path for path in paths if path.is_file()), None)
        return self._cached()

    def read(self, folder: str = "") -> bytes:
        """The file's checked bytes. It is downloaded if it is absent and no folder is named."""
        _check_libraries()
        path = self.find(folder)
        if path is None and (named := _named(folder)):
            raise BackboneError(f"{named} holds no {self.file_name}. {self._how_to_copy(named)}")
        return self.checked(path or self.download())

    def fetch(self, folder: str = "") -> Path:
        """Puts a sound copy where `read` looks for it, unless there is one already."""
        _check_libraries()
        if (path := self.find(folder)) and self._is_sound(path.read_bytes()):
            return path
        path = self._cached()
        if path is None or not self._is_sound(path.read_bytes()):
            path = self.download(again=path is not None)
        data = self.checked(path)
        if named := _named(folder):
            write_atomically(path := named / self.file_name, data)
        return path

    def checked(self, path: Path) -> bytes:
        if not self._is_sound(data := path.read_bytes()):
            raise BackboneError(
                f"{path} is damaged, or is not the backbone {self.repository} (its SHA-256 must "
                f"be {self.sha256}): `sd-seg fetch` replaces it, with -o for a folder of your own"
            )
        return data

    def download(self, again: bool = False) -> Path:
        """Into the Hugging Face cache."""
        from huggingface_hub import hf_hub_download

        log.warning("downloading the backbone %s (%d MB), once", self.repository, self.megabytes)
        try:
            return Path(hf_hub_download(self.repository, FILE, force_download=again))
        except Exception as error:  # its kind depends on the hub's version and its HTTP client
            cause = str(error).strip().partition("\n")[0][:200]
            raise BackboneError(
                f"cannot download the backbone {self.repository} ({cause}). "
                f"{self._how_to_copy('a folder here')}, and name that folder with the parameter "
                f"backbone_dir or the variable {FOLDER_VARIABLE}"
            ) from error

    def _cached(self) -> Path | None:
        from huggingface_hub import try_to_load_from_cache

        cached = try_to_load_from_cache(self.repository, FILE)
        return Path(cached) if isinstance(cached, str) else None

    def _is_sound(self, data: bytes) -> bool:
        return hashlib.sha256(data).hexdigest() == self.sha256

    def _how_to_copy(self, where: object) -> str:
        return (
            "On a machine with a network, run `sd-seg fetch -o DIR` or download "
            f"https://huggingface.co/{self.repository}/resolve/main/{FILE}. Copy it to {where}"
        )


def _check_libraries() -> None:
    if missing := [name for name in LIBRARIES if not find_spec(name)]:
        raise BackboneError(
            f"a model with a backbone needs {' and '.join(missing)}: see docs/robot.md"
        )


def _named(folder: str) -> Path | None:
    folder = folder or os.environ.get(FOLDER_VARIABLE, "")
    return Path(folder).expanduser() if folder else None


# DINOv2 with registers (Oquab et al., 2023; Darcet et al., 2023), by Meta AI, under Apache-2.0
BACKBONES = {
    "dinov2-small": Pretrained(
        "vit_small_patch14_reg4_dinov2.lvd142m",
        "dca70548ecd7b03ffba6172c4db403014511b5ee6073f9fca72ba9e6e602a25d",
        88,
    ),
    "dinov2-base": Pretrained(
        "vit_base_patch14_reg4_dinov2.lvd142m",
        "c24ecfb4a1d8ca79193f6b9efcffc461872a09ddac43a0931357e4802931a006",
        346,
    ),
}
