"""Logs failed frames at a limited rate, and suggests calibrating if the scene stays unfamiliar."""

from __future__ import annotations

import logging
import math

from sd_seg_ros.perception import Report
from sd_seg_ros.safety.reasons import Reason
from sd_seg_ros.support.errors import InputError

log = logging.getLogger(__name__)

LOG_PERIOD_S = 5.0
UNFAMILIAR_FOR_S = 5.0


class Advice:
    def __init__(self, model: str) -> None:
        self._model = model
        self._logged_at: dict[Reason, float] = {}
        self._unfamiliar_since = math.inf
        self._advised = False

    def on(self, report: Report, now: float) -> None:
        if report.error:
            reason = Reason.BAD_FRAME if isinstance(report.error, InputError) else Reason.ERROR
            if now - self._logged_at.get(reason, -math.inf) >= LOG_PERIOD_S:
                self._logged_at[reason] = now
                log.error("%s: %s", reason.value, report.cause)
            return
        unfamiliar = Reason.UNFAMILIAR in report.reasons and Reason.BLIND not in report.reasons
        self._unfamiliar_since = min(self._unfamiliar_since, now) if unfamiliar else math.inf
        if now - self._unfamiliar_since > UNFAMILIAR_FOR_S and not self._advised:
            self._advised = True
            log.warning(
                "the scene keeps looking unfamiliar. If it is normal here, record some minutes "
                "of it, run `sd-seg calibrate FOOTAGE -o site.yaml --model %s`, and start with "
                "calibration:=site.yaml",
                self._model,
            )
