"""Reads one storage file of a bag, even if a power loss has cut it short."""

from __future__ import annotations

import shutil
import sqlite3
import struct
import tempfile
import weakref
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from sd_seg_ros.media import mcap_scan
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.optional import needed_for

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
VIDEO_DEFINITIONS = {
    "ffmpeg_image_transport_msgs/msg/FFMPEGPacket": "std_msgs/Header header, int32 width, "
    "int32 height, string encoding, uint64 pts, uint8 flags, bool is_bigendian, uint8[] data",
    "foxglove_msgs/msg/CompressedVideo": "builtin_interfaces/Time timestamp, string frame_id, "
    "uint8[] data, string format",
}


class Message(NamedTuple):
    topic: str
    recorded_ns: int
    fields: Any


@dataclass(frozen=True)
class Contents:
    counts: Counter[tuple[str, str]]  # of messages, by topic and type
    start_ns: int
    end_ns: int
    whole: bool
    messages: Callable[[Collection[str]], Iterator[Message]]  # of some topics, in recorded order


@contextmanager
def opened(path: Path) -> Iterator[Contents]:
    try:
        with needed_for("it"), ExitStack() as stack:
            readable, whole = stack.enter_context(_readable(path))
            if readable.suffix.lower() == ".db3":
                yield _from_sqlite(readable, whole, stack)
            elif readable.suffix.lower() == ".mcap" and not mcap_scan.is_whole(readable):
                yield _from_cut_mcap(readable)
            else:
                yield _from_index(readable, stack)
    except Exception as error:  # a damaged bag surfaces as its storage library's own exception
        raise InputError(f"cannot read the bag {path}: {error}") from error


class _Copy:
    """A compressed file unpacked, or an SQLite file with its journal replayed.

    Readers that are open at the same time share it, and it is deleted after the last of them.
    """

    def __init__(self, path: Path, journals: list[Path]) -> None:
        folder = Path(tempfile.mkdtemp())
        weakref.finalize(self, shutil.rmtree, folder)
        self.path, self.whole = folder / path.name.removesuffix(".zstd"), True
        if path.suffix == ".zstd":
            stream = mcap_scan.zstd_stream()
            with path.open("rb") as packed, self.path.open("wb") as unpacked:
                while not stream.eof and (block := packed.read(1 << 16)):
                    unpacked.write(stream.decompress(block))
            self.whole = stream.eof
        else:
            for each in (path, *journals):
                shutil.copyfile(each, folder / each.name)
            with closing(sqlite3.connect(self.path)) as database:
                database.execute("PRAGMA journal_mode = DELETE")


_COPIES: weakref.WeakValueDictionary[Path, _Copy] = weakref.WeakValueDictionary()


@contextmanager
def _readable(path: Path) -> Iterator[tuple[Path, bool]]:
    """A path that the libraries can read, and whether the file is whole."""
    journals = [each for end in ("-wal", "-journal") if (each := Path(f"{path}{end}")).exists()]
    if path.suffix != ".zstd" and not journals:
        yield path, True
    else:
        copy = _COPIES[path] = _COPIES.get(path) or _Copy(path, journals)
        yield copy.path, copy.whole


def _ros2_types() -> Any:
    """Bags from before Iron do not hold their messages' definitions, and ours never changed."""
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    store = get_typestore(Stores.ROS2_HUMBLE)
    for name, fields in VIDEO_DEFINITIONS.items():
        store.register(get_types_from_msg(fields.replace(", ", "\n"), name))
    return store


def _unpacked(data: bytes) -> bytes:
    """Decompresses a message, if the recorder compressed it."""
    return mcap_scan.zstd_stream().decompress(data) if data[:4] == ZSTD_MAGIC else data


def _from_index(path: Path, stack: ExitStack) -> Contents:
    from rosbags.highlevel import AnyReader

    reader = stack.enter_context(AnyReader([path], default_typestore=_ros2_types()))

    def messages(topics: Collection[str]) -> Iterator[Message]:
        if wanted := [each for each in reader.connections if each.topic in topics]:
            for connection, recorded_ns, data in reader.messages(wanted):
                fields = reader.deserialize(_unpacked(data), connection.msgtype)
                yield Message(connection.topic, recorded_ns, fields)

    counts: Counter[tuple[str, str]] = Counter()
    for connection in reader.connections:
        counts[connection.topic, connection.msgtype] += connection.msgcount
    return Contents(counts, reader.start_time, reader.end_time - 1, True, messages)


def _from_cut_mcap(path: Path) -> Contents:
    types = _ros2_types()

    def messages(topics: Collection[str]) -> Iterator[Message]:
        for topic, kind, recorded_ns, data in mcap_scan.scan(path):
            if topic in topics:
                yield Message(topic, recorded_ns, types.deserialize_cdr(_unpacked(data), kind))

    return Contents(*_counted(each[:3] for each in mcap_scan.scan(path)), False, messages)


def _from_sqlite(path: Path, whole: bool, stack: ExitStack) -> Contents:
    uri = f"{path.resolve().as_uri()}?immutable=1"
    database, types = stack.enter_context(closing(sqlite3.connect(uri, uri=True))), _ros2_types()
    with path.open("rb") as file:
        page_size, pages = struct.unpack(">16xH10xI", file.read(32).ljust(32, b"\0"))
    whole &= bool(pages) and path.stat().st_size >= pages * page_size
    named: dict[int, tuple[str, str]] = {}
    # With no index, since a cut file has lost some pages of every tree.
    table = "SELECT timestamp, id, topic_id FROM messages NOT INDEXED"

    def data_of(key: int) -> bytes:
        return database.execute("SELECT data FROM messages WHERE id = ?", (key,)).fetchone()[0]

    def whole_rows() -> Iterator[tuple[str, str, int]]:
        with suppress(*[sqlite3.DatabaseError] * (not whole)):
            database.execute("PRAGMA writable_schema = ON")  # or a short file is refused whole
            named.update(
                (r[0], r[1:]) for r in database.execute("SELECT id, name, type FROM topics")
            )
            key = -1
            while row := database.execute(f"{table} WHERE id > ? LIMIT 1", (key,)).fetchone():
                recorded_ns, key, topic_id = row
                if not whole:
                    data_of(key)
                yield *named[topic_id], recorded_ns

    counts, start_ns, end_ns = _counted(whole_rows())

    def messages(topics: Collection[str]) -> Iterator[Message]:
        query = f"SELECT * FROM ({table} ORDER BY id LIMIT ?) ORDER BY timestamp, id"
        for recorded_ns, key, topic_id in database.execute(query, (counts.total(),)):
            topic, kind = named[topic_id]
            if topic in topics:
                fields = types.deserialize_cdr(_unpacked(data_of(key)), kind)
                yield Message(topic, recorded_ns, fields)

    return Contents(counts, start_ns, end_ns, whole, messages)


def _counted(rows: Iterable[tuple[str, str, int]]) -> tuple[Counter[tuple[str, str]], int, int]:
    """The counts and the first and last time, from each message's topic, type and time."""
    counts: Counter[tuple[str, str]] = Counter()
    start_ns, end_ns = 2**63, 0
    for topic, kind, recorded_ns in rows:
        counts[topic, kind] += 1
        start_ns, end_ns = min(start_ns, recorded_ns), max(end_ns, recorded_ns)
    return counts, start_ns, end_ns
