"""The parameters of all the nodes, for a replay."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from sd_seg_ros.costmap.braking import PlannerOptions
from sd_seg_ros.costmap.options import CostmapOptions
from sd_seg_ros.media.frames import Frame, Source
from sd_seg_ros.safety.options import SafetyOptions

OTHER_CLOCK_S = 24 * 3600  # no frame is delayed this long
DISCOVERY_S = 2.0  # that a recorder may take to find a topic


@dataclass(frozen=True)
class RobotOptions:
    safety: SafetyOptions = field(default_factory=SafetyOptions)
    costmap: CostmapOptions = field(default_factory=CostmapOptions)
    planner: PlannerOptions = field(default_factory=PlannerOptions)

    def suited_to(self, source: Source, first: Frame) -> RobotOptions:
        """Without the checks that would only find how the recording was made or thinned."""
        longest_s = self.safety.definitions()["max_age_s"].high
        safety = replace(
            self.safety, max_age_s=min(source.every * self.safety.max_age_s, longest_s)
        )
        if source.simulated:  # its world may stand still, and its recorder may have the wall clock
            safety = replace(safety, frozen_s=0)
        if not (source.simulated or has_other_clock(first)):
            return replace(self, safety=safety)
        costmap = replace(self.costmap, max_stamp_age_s=0)
        return replace(self, safety=replace(safety, max_stamp_age_s=0), costmap=costmap)


def has_other_clock(frame: Frame) -> bool:
    """As in a bag that was converted or recorded again, where every frame would be `late`."""
    return bool(frame.stamp_ns) and abs(frame.lag_s) > OTHER_CLOCK_S
