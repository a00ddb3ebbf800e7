"""The entry points: `sd-seg`, and the executables that `ros2 run` finds."""

import os
import signal
import sys
from typing import NoReturn

NODES = ("node", "costmap", "planner")


def main(args: list[str] | None = None) -> NoReturn:
    args = sys.argv[1:] if args is None else args
    if args and args[0] in (*NODES, "play"):
        # Ctrl-C is a clean end even during the seconds that the imports take.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: os._exit(0))

    from sd_seg_ros.cli import nodes
    from sd_seg_ros.cli.app import new_app, run_app

    app = new_app("Semantic segmentation that says when not to trust it.")
    for node in (nodes.node, nodes.costmap, nodes.planner):
        app.command(context_settings=nodes.PASS_THROUGH)(node)
    if not (args and args[0] in NODES):  # a node would hold their imports for as long as it runs
        from sd_seg_ros.cli import bench, calibrate, demo, drive, export, fetch, mount, play, run

        app.command(context_settings=nodes.PASS_THROUGH)(play.play)
        for command in (
            demo.demo,
            drive.drive,
            run.run,
            mount.mount,
            calibrate.calibrate,
            fetch.fetch,
            export.export,
            bench.bench,
            bench.soak,
        ):
            app.command()(command)
    run_app(app, args)


def perception_node() -> NoReturn:
    main(["node", *sys.argv[1:]])


def costmap_node() -> NoReturn:
    main(["costmap", *sys.argv[1:]])


def planner_node() -> NoReturn:
    main(["planner", *sys.argv[1:]])


def player_node() -> NoReturn:
    main(["play", *sys.argv[1:]])
