"""The flags that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from sd_seg_ros.support.errors import InputError
from sd_seg_training.set_config import SetConfig

Data = Annotated[Path, typer.Option(envvar="CAMVID_DIR", help="A folder of images and masks.")]
Sets = Annotated[
    list[Path],
    typer.Option(
        envvar="CAMVID_DIR",
        help="A folder of images and masks. Repeat it for sets with partial masks or none.",
    ),
]
HoldOut = Annotated[
    list[str] | None,
    typer.Option(help="A folder's name, or a pattern of paths, to calibrate on and not train."),
]
Images = Annotated[Path | None, typer.Option(help="The images' folder, if it is not found.")]
Masks = Annotated[Path | None, typer.Option(help="The masks' folder, if it is not found.")]
Classes = Annotated[Path | None, typer.Option(help="The class file, if it is not found.")]
Splits = Annotated[
    Path | None, typer.Option(help="A folder whose train.txt, val.txt and test.txt name frames.")
]
Unmarked = Annotated[
    str | None, typer.Option(help="The class of pixels that nobody marked. Default: void.")
]
Terms = Annotated[
    list[str] | None,
    typer.Option(help="NAME=TERMS of a set or the footage, for the weights' record."),
]
Steps = Annotated[int | None, typer.Option(help="Instead of the recipe's length.")]
Cutouts = Annotated[
    Path | None, typer.Option(help="A folder of cut-outs, in things/, people/ and vehicles/.")
]
Folder = Annotated[Path, typer.Option("--output", "-o", help="The run's folder.")]


def set_configs(
    paths: list[Path], terms: list[str] | None, hold_out: list[str] | None
) -> list[SetConfig]:
    """`terms` are like `NAME=TERMS`, for the folder of that name."""
    names, given = [path.resolve().name for path in paths], {}
    for item in terms or ():
        name, _, text = (part.strip() for part in item.partition("="))
        if name not in names or not text:
            raise InputError(f"--terms must be NAME=TERMS, for {', '.join(names)}, got {item!r}")
        given[name] = text
    return [
        SetConfig(path=path, terms=given.get(name, ""), hold_out=hold_out or [])
        for path, name in zip(paths, names, strict=True)
    ]


def say_written(weights: Path) -> None:
    print(f"Wrote {weights}. Use it with model:={weights} or --model {weights}")
