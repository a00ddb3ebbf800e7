"""The real node, whose engine misbehaves as the file named first on the command line says."""

import sys
import time
from pathlib import Path

from sd_seg_ros.cli.main import main
from sd_seg_ros.inference.engines.openvino_engine import OpenVinoEngine

order, honest = Path(sys.argv[1]), OpenVinoEngine.__call__


def sabotaged(engine, rgb):
    answer, trouble = honest(engine, rgb), order.read_text()
    if trouble.startswith("throw"):
        raise RuntimeError(trouble.removeprefix("throw "))
    if trouble == "nan":
        answer.entropy[3, 3] = float("nan")
    while trouble == "hang" == order.read_text():
        time.sleep(0.05)
    return answer


OpenVinoEngine.__call__ = sabotaged
main(["node", *sys.argv[2:]])
