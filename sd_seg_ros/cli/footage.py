"""SOURCE on the command line: recorded footage, a camera, or the drawn street."""

from sd_seg_ros.media.frames import Source
from sd_seg_ros.media.sources import STREET, open_source
from sd_seg_ros.simulation.drive import street_source


def open_footage(source: str, topic: str | None = None) -> Source:
    return street_source() if source == STREET and topic is None else open_source(source, topic)
