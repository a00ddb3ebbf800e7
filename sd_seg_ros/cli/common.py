"""The flags that commands share, and what they open."""

import logging
import re
from pathlib import Path
from typing import Annotated, Any

import typer

from sd_seg_ros.inference.options import DEFAULTS, SegmenterOptions
from sd_seg_ros.media.bit_depth import BIT_DEPTH_HELP
from sd_seg_ros.media.frames import Source
from sd_seg_ros.media.sources import SOURCE_HELP, STREET, is_drawn, open_source
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.files import refuse_to_overwrite
from sd_seg_ros.support.limits import check_frame_size
from sd_seg_ros.tools.simulation.drive import street_source

log = logging.getLogger(__name__)


def _flag(name: str, *more: str) -> Any:
    return typer.Option(help=" ".join([SegmenterOptions.definitions()[name].help, *more]))


ModelFlag = Annotated[str, _flag("model")]
PassesFlag = Annotated[int | None, _flag("passes", f"Default: {DEFAULTS.passes}, or an export's.")]
CountedPassesFlag = Annotated[int, _flag("passes")]
DeviceFlag = Annotated[str, _flag("device")]
BackendFlag = Annotated[str, _flag("backend")]
SamplingFlag = Annotated[str, _flag("sampling")]
SeedFlag = Annotated[int, _flag("seed")]
ThreadsFlag = Annotated[int, _flag("threads")]
CalibrationFlag = Annotated[Path | None, _flag("calibration")]
SourceArgument = Annotated[str, typer.Argument(help=SOURCE_HELP)]
TopicFlag = Annotated[
    str | None, typer.Option(help="The image topic to read, if a bag has several.")
]
BitDepthFlag = Annotated[int, typer.Option(min=0, max=16, help=BIT_DEPTH_HELP)]
FramesFlag = Annotated[
    str, typer.Option(help="START:STOP, to read only these frames of SOURCE, counted from 0.")
]
FovFlag = Annotated[
    float | None,
    typer.Option(min=1, max=170, help="Horizontal field of view in degrees, for camera_info."),
]
OverwriteFlag = Annotated[bool, typer.Option("--overwrite", help="Replace earlier results.")]


def parse_size(text: str) -> tuple[int, int]:
    """Parses WIDTHxHEIGHT into (height, width)."""
    if not (match := re.fullmatch(r"(\d+)[xX×](\d+)", text)):
        raise InputError(f"--size must be WIDTHxHEIGHT, such as 640x480, got {text!r}")
    height, width = int(match[2]), int(match[1])
    check_frame_size(height, width)
    return height, width


def check_new_file(path: Path, example: str, overwrite: bool) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder: name a file, such as {example}")
    if not overwrite:
        refuse_to_overwrite(path)


def open_footage(source: str, topic: str | None = None, bit_depth: int = 0) -> Source:
    """Opens SOURCE: a recording, a camera, or the drawn street."""
    if is_drawn(source) and topic is None:
        return street_source()
    if source == STREET:
        log.info("reading ./%s, and not the drawn street", source)
    return open_source(source, topic, bit_depth)
