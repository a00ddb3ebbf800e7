"""SOURCE on the command line: recorded footage, a camera, or the drawn street."""

import logging

from sd_seg_ros.media.frames import Source
from sd_seg_ros.media.sources import STREET, is_drawn, open_source
from sd_seg_ros.tools.simulation.drive import street_source

log = logging.getLogger(__name__)


def open_footage(source: str, topic: str | None = None, bit_depth: int = 0) -> Source:
    if is_drawn(source) and topic is None:
        return street_source()
    if source == STREET:
        log.info("reading ./%s, and not the drawn street", source)
    return open_source(source, topic, bit_depth)
