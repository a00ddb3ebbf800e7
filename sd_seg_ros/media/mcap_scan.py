"""The whole messages in an MCAP file that has lost its end, and so its index.

The libraries refuse such a file, or drop all of its last chunk.
"""

from __future__ import annotations

import io
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

MAGIC = b"\x89MCAP0\r\n"
SCHEMA, CHANNEL, MESSAGE, CHUNK = 3, 4, 5, 6


def is_whole(path: Path) -> bool:
    with path.open("rb") as file:
        size = file.seek(0, io.SEEK_END)
        file.seek(max(0, size - len(MAGIC)))
        return size > 2 * len(MAGIC) and file.read() == MAGIC


def scan(path: Path) -> Iterator[tuple[str, str, int, bytes]]:
    """Each message's topic, type, time of recording and data."""
    types: dict[int, str] = {}
    channels: dict[int, tuple[str, str]] = {}
    with path.open("rb") as file:
        if file.read(len(MAGIC)) != MAGIC:
            return
        for kind, body in _records(file, path.stat().st_size):
            (key,) = struct.unpack_from("<H", body)
            if kind == SCHEMA:
                types[key] = _text(body, 2)
            elif kind == CHANNEL:
                channels[key] = _text(body, 4), types.get(struct.unpack_from("<H", body, 2)[0], "")
            elif key in channels:
                yield *channels[key], struct.unpack_from("<Q", body, 6)[0], body[22:]


def _records(file: IO[bytes], end: int) -> Iterator[tuple[int, bytes]]:
    while len(head := file.read(9)) == 9 and head[0]:  # a file system may pad a file with zeros
        kind, size = struct.unpack("<BQ", head)
        # A writer fills in a chunk's lengths when it ends the chunk.
        body = file.read(min(size, end) or end * (kind == CHUNK))
        if kind == CHUNK and len(body) > 44:
            compression = _text(body, 28)
            inner = _inflated(body[40 + len(compression) :], compression)
            yield from _records(io.BytesIO(inner), len(inner))
        elif kind in (SCHEMA, CHANNEL, MESSAGE) and len(body) == size:
            yield kind, body


def _inflated(data: bytes, compression: str) -> bytes:
    """Decompresses as much of a chunk as is there."""
    if compression == "lz4":
        from lz4.frame import LZ4FrameDecompressor

        return LZ4FrameDecompressor().decompress(data)
    return zstd_stream().decompress(data) if compression == "zstd" else data


def zstd_stream() -> Any:
    from zstandard import ZstdDecompressor

    return ZstdDecompressor().decompressobj()


def _text(body: bytes, offset: int) -> str:
    (size,) = struct.unpack_from("<I", body, offset)
    return body[offset + 4 : offset + 4 + size].decode()
