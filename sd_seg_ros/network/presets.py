"""The architectures that have a name."""

from __future__ import annotations

from dataclasses import replace

from sd_seg_ros.network.encoder_decoder import EncoderDecoder
from sd_seg_ros.network.sprint import Sprint
from sd_seg_ros.network.vista import Vista
from sd_seg_ros.support.errors import InputError

Architecture = EncoderDecoder | Sprint | Vista
FAMILIES: dict[str, type[Architecture]] = {
    EncoderDecoder.family: EncoderDecoder,
    Sprint.family: Sprint,
    Vista.family: Vista,
}

# 0.3 is the rate at which the paper's stochastic depth was most accurate.
PRESETS: dict[str, Architecture] = {
    "lite": EncoderDecoder(0.5, 0.5, shallow_decoder=True, skips="dense", stochastic_depth=0.3),
    "medium": EncoderDecoder(1, 1, shallow_decoder=True, skips="dense", stochastic_depth=0.3),
    "large": EncoderDecoder(2, 1, shallow_decoder=True, skips="dense", stochastic_depth=0.3),
    "baseline": EncoderDecoder(stochastic_depth=0.3),
    "sprint": Sprint(),
    "vista": Vista(),
    "vista_fast": Vista(token_size=24, blocks=4, cells=4, decoder_blocks=0, sharp=False),
}


def preset(name: str) -> Architecture:
    if name not in PRESETS:
        raise InputError(f"there is no preset {name!r}; choose from {', '.join(PRESETS)}")
    return PRESETS[name]


def with_unknown(architecture: Architecture, wanted: bool) -> Architecture:
    if not isinstance(architecture, EncoderDecoder):
        return replace(architecture, unknown=wanted)
    if wanted:
        raise InputError("the paper's networks have no `unknown`: take sprint, vista or vista_fast")
    return architecture
