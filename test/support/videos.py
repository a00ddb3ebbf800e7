"""Real videos, written by PyAV, whose frames can be told apart after lossy coding."""

from fractions import Fraction

import av
import numpy as np

HEIGHT, WIDTH = 64, 96
OPTIONS = {
    "libx264": {"x264-params": "keyint=10:scenecut=0:b-adapt=0", "crf": "12"},
    "mpeg4": {"qmin": "4", "qmax": "4"},
    "libx265": {
        "x265-params": "keyint=10:open-gop=0:scenecut=0:repeat-headers=1:log-level=none:pools=none",
        "preset": "ultrafast",
    },
}


def picture(number):
    """Noise, with a white top left corner, and a bottom half whose grey is twice its number."""
    rgb = np.random.default_rng(number).integers(0, 100, (HEIGHT, WIDTH, 3), np.uint8)
    rgb[:16, :16], rgb[HEIGHT // 2 :] = 255, 2 * number
    return rgb


def number_of(rgb):
    return rgb[-16:].mean() / 2


def write_video(path, tenths, codec="libx264", sound_s=0):
    """A frame at each of these tenths of a second, which is also its number."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 10, OPTIONS.get(codec, {}))
        stream.height, stream.width = HEIGHT, WIDTH
        if sound_s:
            sound = container.add_stream("aac", 8000, layout="mono")
            silence = np.zeros((1, 8000 * sound_s), np.float32)
            silence = av.AudioFrame.from_ndarray(silence, "fltp", "mono")
            silence.sample_rate, silence.pts = 8000, 0
            container.mux([*sound.encode(silence), *sound.encode()])
        for tenth in tenths:
            frame = av.VideoFrame.from_ndarray(picture(abs(tenth)))
            frame.pts, frame.time_base = tenth, Fraction(1, 10)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def packets_of(path):
    with av.open(str(path)) as container:
        return [bytes(packet) for packet in container.demux() if packet.size]
