"""Videos as phones and robots save them."""

import struct

import av
import numpy as np
import pytest
from rosbags import rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from sd_seg_ros import InputError
from sd_seg_ros.media.bag_files import VIDEO_DEFINITIONS
from sd_seg_ros.media.sources import open_source
from support.videos import number_of, packets_of, picture, write_video


def read(path):
    return list(open_source(str(path)).frames())


def check_sound(frames, numbers):
    """Each frame is the one that was written, at its time."""
    assert [number_of(frame.rgb) for frame in frames] == pytest.approx(list(numbers), abs=1.2)
    times = (np.array(numbers) - numbers[0]) / 10
    assert [frame.time_s for frame in frames] == pytest.approx(times)


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mp4", "libx264"), ("a.mov", "libx265"), ("a.ts", "libx264"), ("a.webm", "libvpx")],
)
def test_a_gap_in_the_recording_is_a_gap_in_the_times(tmp_path, name, codec):
    tenths = [*range(10), *range(30, 40)]
    check_sound(read(write_video(tmp_path / name, tenths, codec)), tenths)


@pytest.mark.parametrize("name", ["no times.h264", "reordered.avi", "long sound.mkv"])
def test_a_sound_file_has_no_damaged_frame(tmp_path, name):
    path = write_video(tmp_path / name, range(20), sound_s=5 * ("sound" in name))
    check_sound(read(path), range(20))


def test_frames_that_an_edit_hides_are_neither_shown_nor_missed(tmp_path):
    """A phone trims a clip like this: the frames stay, before the time 0."""
    check_sound(read(write_video(tmp_path / "a.mp4", range(-14, 10))), range(10))


def test_a_stream_that_was_joined_late_starts_at_its_first_key_frame(tmp_path):
    packets = packets_of(write_video(tmp_path / "whole.h264", range(30)))
    (tmp_path / "late.h264").write_bytes(b"".join(packets[4:]))
    check_sound(read(tmp_path / "late.h264"), range(10, 30))


def test_times_go_on_where_files_were_joined(tmp_path):
    path = write_video(tmp_path / "a.ts", range(10))
    path.write_bytes(2 * path.read_bytes())
    assert [frame.time_s for frame in read(path)] == pytest.approx(np.arange(20) / 10)


@pytest.mark.parametrize(
    ("matrix", "shown"),
    [
        ((0, 1, -1, 0), lambda rgb: np.rot90(rgb, -1)),  # a phone held upright
        ((0, -1, 1, 0), np.rot90),
        ((-1, 0, 0, -1), lambda rgb: np.rot90(rgb, 2)),
        ((-1, 0, 0, 1), np.fliplr),
    ],
)
def test_a_rotation_tag_is_followed(tmp_path, matrix, shown):
    path = write_video(tmp_path / "a.mov", range(2))
    data, (a, b, c, d) = bytearray(path.read_bytes()), (each << 16 for each in matrix)
    struct.pack_into(">5i", data, data.index(b"tkhd") + 44, a, b, 0, c, d)
    path.write_bytes(data)
    for frame in read(path):
        assert ((frame.rgb.mean(2) > 200) == (shown(picture(0)).mean(2) > 200)).all()


@pytest.mark.parametrize(
    ("suffix", "codec"),
    [("mp4", "libx264"), ("mp4", "libx265"), ("avi", "mpeg4"), ("avi", "libx264")],
)
def test_damaged_frames_are_counted_and_the_others_keep_their_times(tmp_path, suffix, codec):
    data = bytearray(write_video(tmp_path / f"a.{suffix}", range(100), codec).read_bytes())
    start, stop = round(0.3 * len(data)), round(0.6 * len(data))
    data[start:stop] = bytes(stop - start)
    (path := tmp_path / f"caf\udce9 %d.{suffix}").write_bytes(data)
    frames = read(path)
    lost = [frame.picture for frame in frames if isinstance(frame.picture, InputError)]
    assert 22 <= len(lost) <= 42 and "is damaged at frame" in str(lost[0])
    assert [frame.time_s for frame in frames] == pytest.approx(np.arange(100) / 10)
    assert number_of(frames[90].rgb) == pytest.approx(90, abs=1.2)


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4"])
def test_a_file_that_is_cut_short_says_so(tmp_path, name):
    path = write_video(tmp_path / name, range(40))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    if name == "a.mp4":
        with pytest.raises(InputError, match="has no index"):
            read(path)
    else:
        *frames, last = read(path)
        assert 15 < len(frames) < 25 and "should last 4.0 s, but is cut short" in str(last.picture)


def test_text_and_sound_are_no_videos(tmp_path):
    (tmp_path / "notes.txt").write_text("a line of text\n" * 200)
    with av.open(str(tmp_path / "a.wav"), "w") as container:
        container.add_stream("pcm_s16le", 8000)
        container.start_encoding()
    for name in ("notes.txt", "a.wav"):
        with pytest.raises(InputError, match="no image or video"):
            read(tmp_path / name)


def write_packets(folder, kind, form, packets, storage="MCAP"):
    """A message for each packet, ten a second."""
    store = get_typestore(Stores.ROS2_HUMBLE)
    for name, fields in VIDEO_DEFINITIONS.items():
        store.register(get_types_from_msg(fields.replace(", ", "\n"), name))
    kind = next(name for name in store.types if name.endswith(kind))
    plugin = rosbag2.StoragePlugin[storage]
    with rosbag2.Writer(folder / "drive", version=8, storage_plugin=plugin) as writer:
        connection = writer.add_connection("/camera", kind, typestore=store)
        for index, data in enumerate(packets):
            stamp = store.types["builtin_interfaces/msg/Time"](1, index)
            known = {"header": store.types["std_msgs/msg/Header"](stamp, "eye"), "timestamp": stamp}
            known |= {"frame_id": "eye", "format": form, "encoding": form}
            known |= {"data": np.frombuffer(data, np.uint8)}
            message = store.types[kind](*(known.get(f, 0) for f, _ in store.fielddefs[kind][1]))
            writer.write(connection, 10**9 + index * 10**8, store.serialize_cdr(message, kind))
    return folder / "drive"


@pytest.mark.parametrize(
    ("kind", "form", "storage"),
    [
        ("/CompressedImage", "h264", "MCAP"),
        ("/CompressedImage", "H.265", "MCAP"),
        ("/FFMPEGPacket", "libx264", "SQLITE3"),
        ("/FFMPEGPacket", "hevc;nv12;bgr8", "MCAP"),
        ("/CompressedVideo", "h264", "MCAP"),
    ],
)
def test_video_in_a_bag_starts_at_its_first_key_frame(tmp_path, kind, form, storage):
    name, codec = ("a.h264", "libx264") if "264" in form else ("a.hevc", "libx265")
    packets = packets_of(write_video(tmp_path / name, range(30), codec))
    frames = read(write_packets(tmp_path, kind, form, packets[4:], storage))
    assert [number_of(frame.rgb) for frame in frames] == pytest.approx(range(10, 30), abs=1.2)
    assert [frame.time_s for frame in frames] == pytest.approx(np.arange(6, 26) / 10)
    assert frames[0].stamp_ns == 10**9 + 6 and frames[0].frame_id == "eye"


def test_a_bags_damaged_packet_is_one_bad_frame_and_its_parameters_are_none(tmp_path):
    first, *rest = packets_of(write_video(tmp_path / "a.h264", range(30)))
    split, rest[14] = first.index(b"\0\0\x01\x65"), b""
    frames = read(
        write_packets(tmp_path, "/FFMPEGPacket", "h264", [first[:split], first[split:], *rest])
    )
    (lost,) = [frame.picture for frame in frames if isinstance(frame.picture, InputError)]
    assert len(frames) == 30 and "its h264 packet is damaged" in str(lost)


@pytest.mark.parametrize(("form", "cause"), [("h264", "must hold a key frame"), ("ffv1", "'ffv1'")])
def test_video_in_a_bag_that_cannot_be_decoded_says_why(tmp_path, form, cause):
    packets = packets_of(write_video(tmp_path / "a.h264", range(5)))
    with pytest.raises(InputError, match=cause):
        read(write_packets(tmp_path, "/FFMPEGPacket", form, packets[1:]))
