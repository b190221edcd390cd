"""A file or standard input as bytes that can be read twice, with gzip undone."""

import gzip
import io
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, cast

from ...errors import InputError
from ..limits import check_bytes

BLOCK_BYTES = 1 << 20


@contextmanager
def opened(path: str) -> Iterator[IO[bytes]]:
    try:
        with ExitStack() as stack:
            stream = sys.stdin.buffer if path == "-" else stack.enter_context(Path(path).open("rb"))
            if path == "-" or not stream.seekable():
                stream = _copied(stream, path)
            if peek(stream, 2) == b"\x1f\x8b":
                stream = cast(IO[bytes], stack.enter_context(gzip.open(stream)))
            yield stream
    except (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is damaged or cut off ({error}). Copy it again.") from None
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror or error}. Check the path and its permissions."
        ) from None


def peek(stream: IO[bytes], size: int) -> bytes:
    start = stream.read(size)
    stream.seek(0)
    return start


def _copied(stream: IO[bytes], source: str) -> IO[bytes]:
    copy = io.BytesIO()
    while block := stream.read(BLOCK_BYTES):
        check_bytes(source, copy.tell() + len(block))
        copy.write(block)
    copy.seek(0)
    return copy
