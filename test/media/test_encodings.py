from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sd_seg_ros import InputError
from sd_seg_ros.media.encodings import ENCODINGS, to_frame, to_rgb
from sd_seg_ros.segmentation import resize_frame
from sd_seg_ros.support.street import draw_street
from support.cv_bridge import read_with_cv_bridge
from support.frames import BAYER, GREY, PLAIN, YUV, encode

NOISE = np.random.default_rng(0).integers(40, 200, (12, 16, 3), np.uint8)


@pytest.mark.parametrize("encoding", PLAIN + GREY + YUV + BAYER)
@settings(max_examples=8)
@given(st.tuples(*[st.integers(0, 255)] * 3), st.integers(0, 9), st.booleans())
def test_colours_come_through(encoding, colour, padding, big_endian):
    picture = np.full((12, 16, 3), (200, 90, 30), np.uint8)
    picture[6:, 8:] = colour
    rgb = to_rgb(encode(picture, encoding, padding, big_endian))
    expected = picture[:, :, [1, 1, 1]] if encoding in GREY else picture
    inside = np.ix_([2, 3, 8, 9], [2, 3, 11, 12])
    assert rgb.shape == picture.shape and rgb.dtype == np.uint8
    np.testing.assert_allclose(
        rgb[inside], expected[inside].astype(int), atol=2 * (encoding in YUV)
    )


def test_the_table_reads_as_cv_bridge_does():
    names = ["rgb8", "bgr8", "rgba8", "bgra8", "mono8", "mono16", "yuv422", *BAYER[::2]]
    forms = [(name, False) for name in names] + [("mono16", True)]
    # Debian's cv_bridge ignores `step`, so only our side gets padded rows.
    theirs = read_with_cv_bridge([encode(NOISE, name, 0, big) for name, big in forms], "rgb8")
    for (name, big), expected in zip(forms, theirs, strict=True):
        ours = to_rgb(encode(NOISE, name, 6, big))
        np.testing.assert_allclose(ours, expected, atol=1, err_msg=name)


@settings(max_examples=300)
@given(st.sampled_from(sorted(ENCODINGS)), *[st.integers(0, 9)] * 2, st.integers(0, 80), st.data())
def test_any_message_is_a_picture_or_a_clear_error(encoding, height, width, step, data):
    size = data.draw(st.sampled_from([height * step, height * 3 // 2 * step, step + 1]))
    fields = {"height": height, "width": width, "step": step, "is_bigendian": 0}
    try:
        rgb = to_rgb(SimpleNamespace(encoding=encoding, data=bytes(size), **fields))
    except InputError as error:
        assert str(width) in str(error) or str(step) in str(error)
    else:
        assert rgb.shape == (height, width, 3)


def compressed(pixels, suffix, form):
    return SimpleNamespace(format=form, data=cv2.imencode(suffix, pixels)[1].tobytes())


def test_compressed_colour_grey_and_bayer():
    assert (
        to_rgb(compressed(NOISE[:, :, ::-1], ".png", "rgb8; png compressed bgr8")) == NOISE
    ).all()
    assert (to_rgb(compressed(NOISE[:, :, 0], ".png", "png")) == NOISE[:, :, :1]).all()
    raw = encode(NOISE, "bayer_gbrg8")
    mosaic = np.frombuffer(raw.data, np.uint8).reshape(12, 16)
    assert (to_rgb(compressed(mosaic, ".png", "bayer_gbrg8; png compressed ")) == to_rgb(raw)).all()


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
@given(st.floats(0, 0.97))
def test_a_compressed_frame_cut_anywhere_is_refused(suffix, share):
    message = compressed(np.tile(NOISE, (8, 8, 1)), suffix, suffix[1:])
    message.data = message.data[: int(share * len(message.data))]
    with pytest.raises(InputError):
        to_rgb(message)


def test_compressed_depth_is_refused():
    with pytest.raises(InputError, match="depth"):
        to_rgb(compressed(NOISE[:, :, 0], ".png", "16UC1; compressedDepth png"))


@pytest.mark.parametrize("name", ["mono16", "bgr16", "bayer_rggb16"])
@pytest.mark.parametrize("bits", [10, 12, 14])
def test_fewer_bits_in_16_need_their_depth_and_then_give_the_same_picture(name, bits):
    whole = encode(NOISE, name)
    samples = np.frombuffer(whole.data, "<u2") >> (16 - bits)
    partial = SimpleNamespace(**vars(whole) | {"data": samples.tobytes()})
    with pytest.raises(InputError, match="set bit_depth"):
        to_rgb(partial)
    with pytest.raises(InputError, match="bit_depth cannot be 9"):
        to_rgb(partial, 9)
    assert (to_rgb(partial, bits) == to_rgb(whole)).all()


@pytest.mark.parametrize("original", ["bayer_rggb8", "yuv422"])
def test_a_frame_that_compression_made_grey_stays_as_it_is_and_that_is_said(caplog, original):
    message = compressed(NOISE[:, :, 0], ".png", f"{original}; jpeg compressed mono8")
    assert (to_rgb(message) == NOISE[:, :, :1]).all() and "lost their colour" in caplog.text


@pytest.mark.parametrize(
    ("form", "size", "factor"),
    [
        *((form, (360, 640), 4) for form in (*PLAIN, *GREY, ".jpg")),
        *((form, (360, 640), 1) for form in (*YUV, *BAYER, ".png")),
        *((form, (358, 640), 2) for form in ("bgr8", ".jpg")),
        *((form, (361, 640), 1) for form in ("bgr8", ".jpg")),
    ],
)
def test_a_picture_that_is_shrunk_while_it_is_decoded_is_the_same_picture(form, size, factor):
    rgb = cv2.resize(draw_street(1.0), size[::-1])
    message = compressed(rgb, form, form[1:]) if form[0] == "." else encode(rgb, form, 3)
    message.header = SimpleNamespace(stamp=SimpleNamespace(sec=0, nanosec=0), frame_id="")
    frame = to_frame(message, "", 0, 0, least_pixels=80 * 120)
    assert frame.size == size and frame.shrunk_by == factor
    expected = resize_frame(to_rgb(message), frame.rgb.shape[:2])
    assert cv2.absdiff(frame.rgb, expected).mean() <= (1.5 if form == ".jpg" else 0)
