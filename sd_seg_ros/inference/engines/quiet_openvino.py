"""OpenVINO with its telemetry off. Import it from here, and nowhere else."""

import contextlib
import io
import os

# Without this, importing OpenVINO sends a usage event over the network. With it, the import
# prints a notice, which must not end up in a command's JSON.
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
with contextlib.redirect_stdout(io.StringIO()):
    import openvino

__all__ = ["openvino"]
