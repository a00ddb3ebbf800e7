"""The real node, whose engine misbehaves as the file named first on the command line says."""

import ctypes
import sys
import time
from pathlib import Path

order = Path(sys.argv[1])

if not sys.argv[2].isdecimal():  # the supervisor, which starts this file again for the network
    from sd_seg_ros.cli.main import main
    from sd_seg_ros.ros.supervisor import network_process

    network_process.COMMAND = [sys.executable, __file__, str(order)]
    main(["node", *sys.argv[2:]])

from sd_seg_ros.inference.engines.openvino_engine import OpenVinoEngine  # noqa: E402
from sd_seg_ros.ros.perception.node import run  # noqa: E402

honest, honest_build = OpenVinoEngine.__call__, OpenVinoEngine.__init__


def sabotaged_build(*args, **named):
    if order.read_text() == "no build":
        raise RuntimeError("out of memory")
    if order.read_text() == "slow build":  # with the GIL held, as in ONNX Runtime's TensorRT
        ctypes.PyDLL(None).sleep(12)
    honest_build(*args, **named)


def sabotaged(engine, rgb):
    answer, trouble = honest(engine, rgb), order.read_text()
    if trouble.startswith("throw"):
        raise RuntimeError(trouble.removeprefix("throw "))
    if trouble == "nan":
        answer["entropy"][3, 3] = float("nan")
    while trouble == "hang" == order.read_text():
        time.sleep(0.05)
    return answer


OpenVinoEngine.__call__, OpenVinoEngine.__init__ = sabotaged, sabotaged_build
run(int(sys.argv[2]), sys.argv[3:])
