"""The flags that say where a set's files are."""

from pathlib import Path
from typing import Annotated

import typer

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
