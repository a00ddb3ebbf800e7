"""CamVid's 11 classes, and how its original 32 are grouped into them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from sd_seg_ros.network.weights import Colour
from sd_seg_training.data.classes import Classes, Entry
from sd_seg_training.data.split import VOID

# Each class's colour, and which of the original 32 it stands for in the paper
GROUPS: dict[str, tuple[Colour, str]] = {
    "sky": ((128, 128, 128), "Sky"),
    "building": ((128, 0, 0), "Building Wall Bridge Tunnel Archway"),
    "pole": ((192, 192, 128), "Column_Pole TrafficCone"),
    "road": ((128, 64, 128), "Road LaneMkgsDriv LaneMkgsNonDriv"),
    "sidewalk": ((0, 0, 192), "Sidewalk ParkingBlock RoadShoulder"),
    "tree": ((128, 128, 0), "Tree VegetationMisc"),
    "sign": ((192, 128, 128), "SignSymbol Misc_Text TrafficLight"),
    "fence": ((64, 64, 128), "Fence"),
    "car": ((64, 0, 128), "Car SUVPickupTruck Truck_Bus Train OtherMoving"),
    "pedestrian": ((64, 64, 0), "Pedestrian Child CartLuggagePram Animal"),
    "bicyclist": ((0, 128, 192), "Bicyclist MotorcycleScooter"),
}
ORIGINAL = {
    "void": VOID,
    **{
        name.lower(): index
        for index, (_, names) in enumerate(GROUPS.values())
        for name in names.split()
    },
}

ELEVEN = Classes.of(
    [
        *(Entry(index, name, colour) for index, (name, (colour, _)) in enumerate(GROUPS.items())),
        Entry(len(GROUPS), "void", (0, 0, 0)),
    ],
    "CamVid's ids, 0 to 11 (other classes need a class file)",
)


def grouped(entries: Sequence[Entry], source: str) -> Classes | None:
    """The 11 classes, if the entries are CamVid's original 32."""
    if {entry.name.lower() for entry in entries} != ORIGINAL.keys():
        return None
    return replace(
        ELEVEN,
        by_id={entry.id: ORIGINAL[entry.name.lower()] for entry in entries},
        by_colour={e.colour: ORIGINAL[e.name.lower()] for e in entries if e.colour},
        source=source,
        stray_share=0.001,  # a few pixels in the published masks have unlisted colours
    )
