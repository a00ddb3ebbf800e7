"""Two cameras, the lifecycle, live changes and an exported model, each on a real node."""

import json
import os
import re
import signal
import time
from dataclasses import replace

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from sensor_msgs.msg import Image
from std_msgs.msg import Bool, String

from sd_seg_ros import Segmenter
from sd_seg_ros.calibration.file import Calibration
from sd_seg_ros.network.weights import save_model
from sd_seg_ros.ros.messages import LATCHED, image_pixels, read_status
from sd_seg_ros.safety.reasons import Reason
from sd_seg_ros.tools.simulation import faults
from support.commands import ROOT, sd_seg
from support.models import random_model
from support.rig import Rig, image, wait_for

CALM = {"safety.hold_s": 0, "safety.max_age_s": 1.5, "safety.frozen_s": 0}


def test_each_camera_has_its_own_flags_and_calibration_and_any_raises_the_common_one(
    site, sprint, calm_frames
):
    pair = {"model": "sprint-2", "cameras": "front,rear", "calibrations": f"front={site}"}
    with Rig(pair | CALM) as rig:
        frames = {name: image(calm_frames[0]) for name in ("front", "rear")}
        cameras = {
            n: rig.node.create_publisher(Image, f"{rig.namespace}/{n}/image", 1) for n in frames
        }
        for name in frames:
            rig.listen(f"{name}/fault", Bool)
            rig.listen(f"{name}/status", DiagnosticArray)
        rig.node.create_timer(
            0.02, lambda: [cameras[n].publish(m) for n, m in frames.copy().items()]
        )
        rig.next("front/status", lambda message: not read_status(message)[0].unsafe)

        def novelty(message):
            return float(read_status(message)[1]["novelty"])

        at_home = novelty(rig.next("front/status"))
        by_site = Segmenter(calibration=site, device="cpu")(calm_frames[0]).novelty
        by_model = sprint(calm_frames[0]).novelty
        assert by_model != pytest.approx(by_site, rel=0.1)
        assert at_home == pytest.approx(by_site, rel=1e-3)
        assert novelty(rig.next("rear/status")) == pytest.approx(by_model, rel=1e-3)

        start = time.monotonic()
        wait_for(lambda: len(rig.since("front/status", start)) >= 20)
        assert len(rig.since("rear/status", start)) >= 15  # they take turns
        assert rig.set("calibrations", f"front={site}, rear={site}").successful
        rig.next("rear/status", lambda message: novelty(message) == at_home)
        rig.wait_until_safe()

        pictures = {"front": calm_frames[0], "rear": calm_frames[0][::-1]}
        frames["rear"] = image(pictures["rear"])
        rig.next("rear/status", lambda message: novelty(message) != at_home)
        for name, rgb in pictures.items():
            rig.listen(f"{name}/labels")
            assert (image_pixels(rig.next(f"{name}/labels")) == sprint(rgb).labels).all()
        del frames["rear"]
        rig.next("fault", lambda message: message.data)
        assert rig.next("unsafe").data
        assert rig.next("rear/fault").data and not rig.next("front/fault").data
        wait_for(lambda: re.search(r"\d\d:\d\d:\d\d\S* rear FAULT: stale", rig.process.log))


def test_it_pauses_in_any_order_of_transitions_and_changes_its_model(site, calm_frames, tmp_path):
    with Rig({"calibration": site, "autostart": False, "backend": "torch", **CALM}) as rig:
        change, state = rig.client(ChangeState, "change_state"), rig.client(GetState, "get_state")

        def go(label):
            number = getattr(Transition, f"TRANSITION_{label.upper()}")
            return rig.call(change, ChangeState.Request(transition=Transition(id=number))).success

        rig.stream(calm_frames, rate_hz=5)
        assert rig.wait_for_reason(Reason.PAUSED).fault and not go("activate")
        assert not rig.camera.get_subscription_count()
        moves = {
            ("unconfigured", "configure"): "inactive",
            ("inactive", "activate"): "active",
            ("inactive", "cleanup"): "unconfigured",
            ("active", "deactivate"): "inactive",
        }
        now, labels = "unconfigured", ["configure", "activate", "deactivate", "cleanup"]
        for label in np.random.default_rng(0).choice(labels, 40):
            assert go(label) == ((now, label) in moves)
            now = moves.get((now, label), now)
        assert rig.call(state, GetState.Request()).current_state.label == now
        go("configure"), go("activate")
        rig.wait_until_safe()
        wait_for(lambda: rig.camera.get_subscription_count() == 1)

        save_model(random_model(), tiny := tmp_path / "tiny.safetensors")
        assert rig.set("model", str(tiny)).successful  # but the calibration is another model's
        wait_for(lambda: rig.get("model").string_value == "auto")
        assert rig.set("calibration", "").successful and rig.set("model", str(tiny)).successful
        rig.next("status", lambda message: read_status(message)[1].get("model") == "tiny")
        wait_for(lambda: not rig.node.count_publishers(f"{rig.namespace}/unknown"))  # it has none
        heard = []
        rig.node.create_subscription(String, f"{rig.namespace}/classes", heard.append, LATCHED)
        assert len(json.loads(wait_for(lambda: heard)[0].data)) == 5

        assert go("deactivate") and rig.wait_for_reason(Reason.PAUSED).fault
        wait_for(lambda: not rig.camera.get_subscription_count())
        assert go("inactive_shutdown") and not go("activate") and rig.next("fault").data
        assert rig.process.interrupt() == 0 and "Traceback" not in rig.process.log


@pytest.mark.newest_only
def test_the_node_runs_an_export_without_torch(capsys, site, calm_frames, tmp_path, monkeypatch):
    sd_seg(
        capsys, "export", "-o", path := tmp_path / "a.onnx", "--calibration", site, "--passes", 4
    )
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "test/support/no_torch"))
    with Rig({"model": path, **CALM}) as rig:
        rig.listen("uncertainty")
        rig.stream(calm_frames, rate_hz=3)
        rig.wait_until_safe()
        assert rig.next("uncertainty").width == 480 and "CamVid (CC BY-NC" in rig.process.log
        assert rig.get("passes").integer_value == 4
        assert "4 passes built in" in rig.set("passes", 10).reason
        rig.stream([faults.fog(calm_frames[0], 1, np.random.default_rng(0))], rate_hz=3)
        rig.wait_for_reason(Reason.UNFAMILIAR)


def test_a_rewritten_calibration_is_read_again_and_restarts_keep_what_is_safe_to_keep(
    site, calm_frames, tmp_path
):
    usual, file = Calibration.load(site), tmp_path / "mine.yaml"
    usual.save(file)
    with Rig({"calibration": file, **CALM}) as rig:
        rig.stream(calm_frames, rate_hz=5)
        rig.wait_until_safe()
        replace(usual, thresholds=replace(usual.thresholds, novelty=1e-3)).save(file)
        assert rig.set("calibration", str(file)).successful
        rig.wait_for_reason(Reason.UNFAMILIAR)

        assert rig.set("passes", 1).successful
        rig.next("status", lambda message: read_status(message)[1]["passes"] == "1")
        pause = ChangeState.Request(transition=Transition(id=Transition.TRANSITION_DEACTIVATE))
        assert rig.call(rig.client(ChangeState, "change_state"), pause).success
        for passes in (1, 10):  # the second death may be the change's fault
            os.kill(killed := rig.network_pid, signal.SIGKILL)
            wait_for(lambda pid=killed: rig.network_pid != pid)
            wait_for(lambda n=passes: rig.process.log.rpartition("killed")[2].count(f"T={n},"))
            state = rig.ask(rig.client(GetState, "get_state"), GetState.Request())
            assert state.current_state.label == "inactive"
            assert rig.get("passes").integer_value == passes
