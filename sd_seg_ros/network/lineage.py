"""What weights descend from, and on what terms."""

from __future__ import annotations

from collections.abc import Mapping

Lineage = Mapping[str, str]  # a source's name, and its terms

NOT_STATED = "terms not stated"
CAMVID = {"CamVid": "CC BY-NC 4.0, non-commercial"}
BACKBONE = {"DINOv2": "Apache-2.0"}
# By their fingerprints, the shipped files whose format has no lineage
FIRST_RELEASE = ("92ab19cec47e80d0", "8170aaf0e8ed1ac4", "b0298551cefe775d")


def describe(lineage: Lineage) -> str:
    return "; ".join(f"{name} ({terms})" for name, terms in lineage.items()) or "nothing on record"
