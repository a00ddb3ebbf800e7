"""`sd-seg-train label`."""

import shlex
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated

import typer

from sd_seg_ros.cli import common
from sd_seg_ros.inference.options import DEFAULTS
from sd_seg_ros.media.sources import open_source
from sd_seg_ros.support.files import printable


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
    from sd_seg_training.teach.labelling.marks import MarkedSet
    from sd_seg_training.teach.labelling.server import PageServer
    from sd_seg_training.teach.labelling.session import LabellingSession

    words = ["sd-seg-train", "teach", "--data", str(output), "--footage", source]
    words += ["--topic", topic] if topic else []
    words += ["--bit-depth", str(bit_depth)] if bit_depth else []
    command = shlex.join([*words, "-o", f"{output if output.name else output.resolve()}_model"])
    with PageServer(port) as server, closing(MarkedSet(output)) as marks:
        frames = sample_frames([footage], offered)
        server.act = LabellingSession(marks, frames, choose_device(device), command).act
        print(f"Open {server.url} in a browser. Every mark is saved; Ctrl-C quits.", flush=True)
        with suppress(KeyboardInterrupt):
            server.serve_forever()
        server.lock.acquire()  # lets a save that has begun finish
    print(f"Now run: {printable(command)}")
