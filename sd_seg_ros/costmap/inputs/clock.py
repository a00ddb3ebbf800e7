"""The two clocks that the inputs are judged by."""

from __future__ import annotations

from typing import NamedTuple

from sd_seg_ros.costmap.faults import Cause, Fault
from sd_seg_ros.costmap.options import CostmapOptions

CLOCK_TICK_S = 0.15  # stamps may lead the clock by this much, since /clock can be as slow as 10 Hz


class Now(NamedTuple):
    """For a recording, both are the time at which the message was recorded."""

    steady_s: float  # never jumps, so it measures silence
    clock_s: float  # the ROS clock, which stamps refer to

    def before(self, seconds: float) -> Now:
        return Now(self.steady_s - seconds, self.clock_s - seconds)

    def time_of(self, stamp_s: float, options: CostmapOptions) -> float:
        """When a message that arrives now was measured. Without a usable stamp, that is now."""
        usable = stamp_s and options.max_stamp_age_s and stamp_s < self.clock_s + CLOCK_TICK_S
        return stamp_s if usable else self.clock_s

    def stamp_fault(
        self, stamp_s: float, options: CostmapOptions, source: str, cause: Cause
    ) -> Fault | None:
        """The fault of a message that arrives now, if its stamp is too far from the clock."""
        age_s = self.clock_s - stamp_s
        if not (stamp_s and 0 < options.max_stamp_age_s < abs(age_s)):
            return None
        return Fault(
            cause,
            f"{source} stamps are {abs(age_s):.1f} s {'behind' if age_s > 0 else 'ahead of'} this "
            "node's clock. If they come from another clock, synchronise the two (for a bag or a "
            "simulator, set use_sim_time), or set max_stamp_age_s to 0 to ignore stamps",
        )
