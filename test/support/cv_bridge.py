"""The real cv_bridge, from Debian. It runs in the system's Python, beside the NumPy it needs."""

import json
import subprocess

import numpy as np
import pytest

SYSTEM_PYTHON = "/usr/bin/python3"
FIELDS = ("height", "width", "encoding", "step", "is_bigendian")
SCRIPT = """
import json, sys
from cv_bridge import CvBridge
from sensor_msgs.msg import Image
images = [Image(**{**fields, "data": bytes(fields["data"])}) for fields in json.load(sys.stdin)]
print(json.dumps([CvBridge().imgmsg_to_cv2(image, sys.argv[1]).tolist() for image in images]))
"""


def read_with_cv_bridge(messages, encoding):
    images = [{k: getattr(m, k) for k in FIELDS} | {"data": list(m.data)} for m in messages]
    done = subprocess.run(
        [SYSTEM_PYTHON, "-c", SCRIPT, encoding],
        input=json.dumps(images),
        capture_output=True,
        text=True,
        env={},
    )
    if "ModuleNotFoundError" in done.stderr:
        pytest.skip("needs cv_bridge: apt-get install python3-cv-bridge python3-sensor-msgs")
    assert done.returncode == 0, done.stderr
    return [np.array(image) for image in json.loads(done.stdout)]
