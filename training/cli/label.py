"""`sd-seg-train label`."""

from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated

import typer

from sd_seg_ros.cli import common
from sd_seg_ros.inference.options import DEFAULTS
from sd_seg_ros.media.sources import open_source


def label(
    source: common.SourceArgument,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The set to write, or go on with.")
    ],
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8765,
    offered: Annotated[int, typer.Option(min=2, max=500, help="Frames to choose from.")] = 60,
    topic: common.TopicFlag = None,
    bit_depth: common.BitDepthFlag = 0,
    device: common.DeviceFlag = DEFAULTS.device,
) -> None:
    """Mark your classes on SOURCE with a few clicks, on a page in this machine's browser."""
    footage = open_source(source, topic, bit_depth)

    from sd_seg_ros.inference.devices import choose_device
    from sd_seg_training.teach.footage import spread_frames
    from sd_seg_training.teach.labelling import Labelling
    from sd_seg_training.teach.marks import MarkedSet
    from sd_seg_training.teach.page_server import PageServer

    with PageServer(port) as server, closing(MarkedSet(output)) as marks:
        server.act = Labelling(marks, spread_frames([footage], offered), choose_device(device)).act
        print(f"Open {server.url} and mark. Every mark is saved; Ctrl-C ends.", flush=True)
        with suppress(KeyboardInterrupt):
            server.serve_forever()
    print(f"Now run: sd-seg-train teach --data {output} --footage {source} -o DIR")
