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
        Path,
        typer.Option(
            "--output", "-o", help="The folder for the marks. An existing one is continued."
        ),
    ],
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The page's port. 0 picks a free one.")
    ] = 8765,
    offered: Annotated[
        int, typer.Option(min=2, max=500, help="How many frames to sample from SOURCE.")
    ] = 60,
    topic: common.TopicFlag = None,
    bit_depth: common.BitDepthFlag = 0,
    device: common.DeviceFlag = DEFAULTS.device,
) -> None:
    """Mark examples of your classes in SOURCE, on a web page served to this machine."""
    footage = open_source(source, topic, bit_depth)

    from sd_seg_ros.inference.devices import choose_device
    from sd_seg_training.teach.footage import sample_frames
    from sd_seg_training.teach.labelling import LabellingSession
    from sd_seg_training.teach.marks import MarkedSet
    from sd_seg_training.teach.page_server import PageServer

    with PageServer(port) as server, closing(MarkedSet(output)) as marks:
        server.act = LabellingSession(
            marks, sample_frames([footage], offered), choose_device(device)
        ).act
        print(f"Open {server.url} in a browser. Every mark is saved; Ctrl-C quits.", flush=True)
        with suppress(KeyboardInterrupt):
            server.serve_forever()
    print(f"Now run: sd-seg-train teach --data {output} --footage {source} -o DIR")
