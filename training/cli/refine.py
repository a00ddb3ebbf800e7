"""`sd-seg-train refine`."""

from pathlib import Path
from typing import Annotated

import typer


def refine(
    source: Annotated[Path, typer.Argument(help="A set with boxes/, or one with masks.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The new set's folder.")],
    ground: Annotated[
        list[str] | None, typer.Option(help="A class of the masks that is ground. Can be repeated.")
    ] = None,
    detect: Annotated[
        bool, typer.Option("--detect", help="Cut detected objects out of the ground's masks.")
    ] = False,
) -> None:
    """Turn boxes into masks, or correct masks with depth images and an object detector."""
    from sd_seg_training.data.refine.masks import refine_set

    refine_set(source, output, ground or (), detect)
    print(f"Wrote {output}")
