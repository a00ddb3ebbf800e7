"""`sd-seg-train download`."""

from pathlib import Path
from typing import Annotated

import typer


def download(
    output: Annotated[
        Path, typer.Option("--output", "-o", envvar="CAMVID_DIR", help="The folder to create.")
    ] = Path("camvid"),
    url: Annotated[str | None, typer.Option(help="A mirror of the zip archive.")] = None,
    lists_url: Annotated[str | None, typer.Option(help="A mirror of the split lists.")] = None,
) -> None:
    """Download and verify CamVid (190 MB, for non-commercial use), and the paper's split."""
    from sd_seg_training.data import download as source

    fetched = source.download(output, url or source.ARCHIVE_URL, lists_url or source.LISTS_URL)
    print(
        f"CamVid is {'now' if fetched else 'already'} in {output}, and checked. It is by Brostow, "
        f"Fauqueur and Cipolla, under CC BY-NC 4.0.\nUse it with --data {output}, and add "
        f"--splits {source.AUTHORS_SPLIT} for the paper's split."
    )
