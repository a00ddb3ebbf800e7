"""Reads one storage file of a bag, even if a power loss has cut it short."""

from __future__ import annotations

import shutil
import sqlite3
import struct
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sd_seg_ros.media import mcap_scan
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.optional import needed_for

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


@dataclass(frozen=True)
class Contents:
    counts: Counter[tuple[str, str]]  # of messages, by topic and type
    start_ns: int
    whole: bool
    messages: Callable[[str], Iterator[tuple[int, Any]]]  # of a topic, with the time of recording


@contextmanager
def opened(path: Path) -> Iterator[Contents]:
    try:
        with needed_for("it"), ExitStack() as stack:
            readable, whole = _readable(path, stack)
            if readable.suffix.lower() == ".db3":
                yield _from_sqlite(readable, whole, stack)
            elif readable.suffix.lower() == ".mcap" and not mcap_scan.is_whole(readable):
                yield _from_cut_mcap(readable)
            else:
                yield _from_index(readable, stack)
    except Exception as error:  # a damaged bag surfaces as its storage library's own exception
        raise InputError(f"cannot read the bag {path}: {error}") from error


def _readable(path: Path, stack: ExitStack) -> tuple[Path, bool]:
    """A readable path, and whether the file is whole.

    A compressed file is unpacked to a temporary copy. So is one with an SQLite journal, which is
    replayed into the copy.
    """
    journals = [each for end in ("-wal", "-journal") if (each := Path(f"{path}{end}")).exists()]
    if path.suffix != ".zstd" and not journals:
        return path, True
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    if path.suffix != ".zstd":
        for each in (path, *journals):
            shutil.copyfile(each, folder / each.name)
        with closing(sqlite3.connect(folder / path.name)) as database:
            database.execute("PRAGMA journal_mode = DELETE")
        return folder / path.name, True
    stream = mcap_scan.zstd_stream()
    with path.open("rb") as packed, (folder / path.stem).open("wb") as unpacked:
        while not stream.eof and (block := packed.read(1 << 16)):
            unpacked.write(stream.decompress(block))
    return folder / path.stem, stream.eof


def _ros2_types() -> Any:
    """Bags from before Iron do not hold their messages' definitions, and images never changed."""
    from rosbags.typesys import Stores, get_typestore

    return get_typestore(Stores.ROS2_HUMBLE)


def _unpacked(data: bytes) -> bytes:
    """Decompresses a message, if the recorder compressed it."""
    return mcap_scan.zstd_stream().decompress(data) if data[:4] == ZSTD_MAGIC else data


def _from_index(path: Path, stack: ExitStack) -> Contents:
    from rosbags.highlevel import AnyReader

    reader = stack.enter_context(AnyReader([path], default_typestore=_ros2_types()))

    def messages(topic: str) -> Iterator[tuple[int, Any]]:
        if wanted := [each for each in reader.connections if each.topic == topic]:
            for connection, recorded_ns, data in reader.messages(wanted):
                yield recorded_ns, reader.deserialize(_unpacked(data), connection.msgtype)

    counts: Counter[tuple[str, str]] = Counter()
    for connection in reader.connections:
        counts[connection.topic, connection.msgtype] += connection.msgcount
    return Contents(counts, reader.start_time, True, messages)


def _from_cut_mcap(path: Path) -> Contents:
    counts: Counter[tuple[str, str]] = Counter()
    start_ns, types = 2**63, _ros2_types()
    for topic, kind, recorded_ns, _ in mcap_scan.scan(path):
        counts[topic, kind] += 1
        start_ns = min(start_ns, recorded_ns)

    def messages(wanted: str) -> Iterator[tuple[int, Any]]:
        for topic, kind, recorded_ns, data in mcap_scan.scan(path):
            if topic == wanted:
                yield recorded_ns, types.deserialize_cdr(_unpacked(data), kind)

    return Contents(counts, start_ns, False, messages)


def _from_sqlite(path: Path, whole: bool, stack: ExitStack) -> Contents:
    uri = f"{path.resolve().as_uri()}?immutable=1"
    database, types = stack.enter_context(closing(sqlite3.connect(uri, uri=True))), _ros2_types()
    with path.open("rb") as file:
        page_size, pages = struct.unpack(">16xH10xI", file.read(32).ljust(32, b"\0"))
    whole &= bool(pages) and path.stat().st_size >= pages * page_size

    rows: list[tuple[int, int, str, str]] = []
    with suppress(*[sqlite3.DatabaseError] * (not whole)):
        database.execute("PRAGMA writable_schema = ON")  # or a short file is refused whole
        topics = {row[0]: row[1:] for row in database.execute("SELECT id, name, type FROM topics")}
        # One at a time, and with no index: a cut file has lost some pages of every tree.
        query = "SELECT timestamp, id, topic_id FROM messages NOT INDEXED WHERE id > ? LIMIT 1"
        while row := database.execute(query, rows[-1][1:2] if rows else (-1,)).fetchone():
            if not whole:
                database.execute("SELECT data FROM messages WHERE id = ?", row[1:2]).fetchone()
            rows.append((*row[:2], *topics[row[2]]))

    def messages(wanted: str) -> Iterator[tuple[int, Any]]:
        for recorded_ns, key, _, kind in sorted(row for row in rows if row[2] == wanted):
            (data,) = database.execute("SELECT data FROM messages WHERE id = ?", (key,)).fetchone()
            yield recorded_ns, types.deserialize_cdr(_unpacked(data), kind)

    counts = Counter((topic, kind) for _, _, topic, kind in rows)
    return Contents(counts, min(rows, default=(2**63,))[0], whole, messages)
