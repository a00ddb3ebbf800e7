"""OpenVINO with its telemetry off. Import it from here, and nowhere else."""

import contextlib
import io
import os

# Without this, importing OpenVINO sends a usage event over the network. With it, the import
# prints a notice, which must not end up in a command's JSON.
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
with contextlib.redirect_stdout(io.StringIO()):
    import openvino

# One for the whole process. Each gives its thread a stack for signals and frees that when it goes,
# so after several have come and gone, Ctrl-C can crash the process.
CORE = openvino.Core()

__all__ = ["CORE", "openvino"]
