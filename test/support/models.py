"""Small untrained models."""

import torch

from sd_seg_ros.inference.engines.openvino_compiler import compile_graph
from sd_seg_ros.inference.engines.openvino_engine import OpenVinoEngine
from sd_seg_ros.inference.uncertainty import Statistics
from sd_seg_ros.network.encoder_decoder import EncoderDecoder
from sd_seg_ros.network.vista import Vista
from sd_seg_ros.network.weights import Model
from sd_seg_ros.support.street import draw_street

TINY = EncoderDecoder(0.25, 0.5, shallow_decoder=True, skips="dense", stochastic_depth=0.5)
TINY_VISTA = Vista(depth=3, channels=16, blocks=3, decoder_channels=8)  # on the real backbone

# Of the pixels of the crate in `road_and_box`, vista_fast-1 takes 69% for unknown. No shipped model
# reaches 80%. The rest of the margin is for the precision that a CPU chooses.
CRATE_FOUND = 0.66


def random_model(architecture=TINY, classes=5, size=(56, 72), temperature=1.3):
    """Its batch norms have real statistics and random gains, so that folding them is tested."""
    torch.manual_seed(0)
    network = architecture.build(classes)
    names = tuple(f"class {index}" for index in range(classes))
    colours = tuple((index, 255 - index, 7) for index in range(classes))
    model = Model(architecture, network, names, colours, size, temperature=temperature)
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = None
            torch.nn.init.uniform_(layer.weight, 0.5, 1.5)
            torch.nn.init.normal_(layer.bias, std=0.2)
    frames = torch.stack([torch.from_numpy(draw_street(t, size)) for t in range(6)])
    with torch.no_grad():
        network(model.normalise(frames.permute(0, 3, 1, 2)))
    network.eval().requires_grad_(False)
    return model


class CompiledEngine(OpenVinoEngine):
    """Answers as the torch engines do, so that it can be compared with them."""

    def __init__(self, model, masks, size, precision="float32"):
        super().__init__(compile_graph(model, masks, size, precision=precision))

    def __call__(self, rgb):
        return Statistics(**{k: torch.from_numpy(v) for k, v in super().__call__(rgb).items()})
