import cv2
import numpy as np
import pytest

from sd_seg_ros import InputError
from sd_seg_ros.media.sources import open_source, part

GREY = np.arange(48, dtype=np.uint8).reshape(6, 8) * 5


def test_a_folder_as_users_fill_it(tmp_path, caplog):
    colour = np.dstack([GREY] * 3)
    for name, pixels in {
        "f10.png": GREY,
        "f2.PNG": GREY.astype(np.uint16) * 257,
        "F1.tiff": colour,
        "f11 ü.png": np.dstack([colour, np.full_like(GREY, 255)]),
    }.items():
        (tmp_path / name).write_bytes(cv2.imencode("." + name.split(".")[1].lower(), pixels)[1])
    for stray in ("notes.txt", "._f2.PNG", "Thumbs.db", "f3.HEIC"):
        (tmp_path / stray).write_text("no picture")
    (tmp_path / "F1.tiff").rename(tmp_path / "F1.jfif")
    (tmp_path / "more").mkdir()
    frames = list(open_source(str(tmp_path)).frames())
    assert (
        "over 3 subfolders or files" in caplog.text and "f3.HEIC, more/, notes.txt" in caplog.text
    )
    assert [frame.name for frame in frames] == ["F1", "f2", "f10", "f11 ü"]
    assert all((frame.rgb == colour).all() and frame.time_s is None for frame in frames)


def test_stills_with_one_stem_keep_apart(tmp_path):
    for name in ("a.png", "a.jpg"):
        cv2.imwrite(str(tmp_path / name), GREY)
    assert [frame.name for frame in open_source(str(tmp_path)).frames()] == ["a.jpg", "a.png"]


def test_a_video_has_its_own_times_and_can_be_cut(tmp_path):
    path = str(tmp_path / "clip.avi")
    video = cv2.VideoWriter(path, cv2.VideoWriter.fourcc(*"MJPG"), 4, (32, 16))
    for red in (0, 60, 120, 180):
        video.write(np.full((16, 32, 3), (0, 0, red), np.uint8))
    video.release()
    cut = part(open_source(path), "1:3")
    assert cut.count == 2 and [frame.time_s for frame in cut.frames()] == [0.25, 0.5]
    assert [frame.rgb[0, 0, 0] for frame in cut.frames()] == pytest.approx([60, 120], abs=4)
    for frames, cause in (("4:", "selects none"), ("3", "START:STOP")):
        with pytest.raises(InputError, match=cause):
            part(open_source(path), frames)


def test_what_is_no_source_says_so(tmp_path):
    (tmp_path / "clip.mp4").write_text("no video")
    for source, cause in [
        ("absent", "does not exist"),
        (".", "no images"),
        ("clip.mp4", "no image or video"),
    ]:
        with pytest.raises(InputError, match=cause):
            open_source(str(tmp_path / source))


@pytest.mark.parametrize("channels", [1, 3])
def test_a_still_with_12_bits_needs_its_depth(tmp_path, channels):
    cv2.imwrite(str(tmp_path / "a.png"), np.dstack([16 * GREY.astype(np.uint16)] * channels))
    assert "set bit_depth" in str(next(open_source(str(tmp_path)).frames()).picture)
    assert (next(open_source(str(tmp_path), bit_depth=12).frames()).rgb == GREY[..., None]).all()
