"""From a file as it is stored (piped, compressed, in any encoding) to one that Polars can scan."""

import codecs
import json
import os
import re
import sys
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from seuil.core.errors import InputError
from seuil.core.messages import message
from seuil.tables.io.other_formats import refuse_versioned_members
from seuil.tables.io.paths import STANDARD_INPUT, select_tables
from seuil.tables.options import FREE_UNPACKED_BYTES, MAX_COMPRESSION_RATIO

_BLOCK, _SAMPLE = 1 << 18, 1 << 23
_COMPRESSED = re.compile(rb"\x1f\x8b|BZh[1-9]1AY|\xfd7zXZ|\x28\xb5\x2f\xfd")


class LocalFile:
    """Bytes on disk, under the name that messages give them."""

    def __init__(self, name: str, path: Path) -> None:
        self.name = name
        self.path = path

    @classmethod
    def temporary(cls, name: str, blocks: Iterable[bytes]) -> "LocalFile":
        """A private copy of `blocks`, removed as soon as nothing refers to it."""
        descriptor, path = tempfile.mkstemp(prefix="seuil-")
        local = cls(name, Path(path))
        weakref.finalize(local, local.path.unlink, missing_ok=True)
        with os.fdopen(descriptor, "wb") as file:
            file.writelines(blocks)
        return local

    def head(self, size: int) -> bytes:
        with self.path.open("rb") as file:
            return file.read(size)

    def tail(self, size: int) -> bytes:
        with self.path.open("rb") as file:
            file.seek(max(0, self.path.stat().st_size - size))
            return file.read()

    def about_lines(self) -> int:
        head = self.head(_BLOCK)
        return head.count(b"\n") * self.path.stat().st_size // max(1, len(head))

    def blocks(self) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            yield from _blocks(file)


def unpack(path: Path) -> list[LocalFile]:
    """The uncompressed files behind `path`: one, or the tables of a zip archive."""
    if path == STANDARD_INPUT:
        local = LocalFile.temporary("standard input", _blocks(sys.stdin.buffer))
    elif path.is_file():
        local = LocalFile(str(path), path.absolute())
    else:  # a pipe can be read only once
        local = LocalFile.temporary(str(path), LocalFile(str(path), path).blocks())
    magic = local.head(8)
    if not (_COMPRESSED.match(magic) or magic.startswith(b"PK\x03\x04")):
        return [local]
    try:
        return _unzip(local) if magic.startswith(b"PK") else [_decompress(local)]
    except InputError:
        raise
    except Exception as error:  # each codec has errors of its own, with no common base
        if isinstance(error, OSError) and error.errno:
            raise
        raise InputError(message("damaged-archive", file=local.name, error=error)) from error


def _decompress(local: LocalFile) -> LocalFile:
    from xopen import xopen

    with local.path.open("rb") as packed, xopen(packed, "rb", threads=0) as file:
        return LocalFile.temporary(local.name, _bounded(file, local))


def _unzip(local: LocalFile) -> list[LocalFile]:
    import zipfile

    with zipfile.ZipFile(local.path) as archive:
        if {"[Content_Types].xml", "mimetype"}.intersection(archive.namelist()):
            return [local]  # a workbook
        entries = {Path(m.filename): m for m in archive.infolist() if not m.is_dir()}
        refuse_versioned_members(entries, local.name)
        sizes = {path: member.file_size for path, member in entries.items()}
        tables_named = select_tables(sizes, local.name, warn=True)
        members = [member for member in archive.infolist() if Path(member.filename) in tables_named]
        if not members:
            raise InputError(message("empty-archive", file=local.name))
        check_unpacked_size(sum(member.file_size for member in members), local)
        tables = []
        for member in sorted(members, key=lambda member: member.filename):
            name = f"{local.name}/{member.filename}" if len(members) > 1 else local.name
            with archive.open(member) as file:
                table = LocalFile.temporary(name, _blocks(file))
            tables.append(_decompress(table) if _COMPRESSED.match(table.head(8)) else table)
        return tables


def _blocks(file: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: file.read(_BLOCK), b"")


def _bounded(file: IO[bytes], packed: LocalFile) -> Iterator[bytes]:
    for count, block in enumerate(_blocks(file)):
        check_unpacked_size(count * _BLOCK, packed)
        yield block


def check_unpacked_size(size: int, packed: LocalFile) -> None:
    if size > FREE_UNPACKED_BYTES and size > MAX_COMPRESSION_RATIO * packed.path.stat().st_size:
        raise InputError(
            message(
                "archive-too-large",
                file=packed.name,
                limit=FREE_UNPACKED_BYTES // 10**6,
                ratio=MAX_COMPRESSION_RATIO,
            )
        )


def detect_encoding(local: LocalFile) -> str:
    """The Unicode encoding that the first bytes show, or Windows-1252 if they are not valid in it.

    A file that mixes UTF-8 and Windows-1252 is taken for UTF-8, so that `decode` names the line.
    """
    sample = local.head(_SAMPLE)
    encoding = json.detect_encoding(sample)
    try:
        codecs.getincrementaldecoder(encoding)().decode(sample)
    except UnicodeError:
        return "cp1252" if encoding == "utf-8" and "é".encode() not in sample else encoding
    return encoding


def as_utf8(local: LocalFile, encoding: str) -> LocalFile:
    """The same text in UTF-8. Polars skips a byte-order mark by itself."""
    try:
        "".encode(encoding)
    except LookupError:
        raise InputError(message("unknown-encoding", encoding=encoding)) from None
    if codecs.lookup(encoding).name in ("utf-8", "utf-8-sig"):
        return local
    texts = decode(local.blocks(), encoding, local.name)
    return LocalFile.temporary(local.name, (text.encode() for text in texts))


def decode(blocks: Iterable[bytes], encoding: str, name: str) -> Iterator[str]:
    """The text of a file, a block at a time, or an error that names the line."""
    line = 1
    try:
        for text in codecs.iterdecode(blocks, encoding):
            line += text.count("\n")
            yield text
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            line += error.object[: error.start].count(b"\n")
        raise InputError(
            message("wrong-encoding", file=name, line=line, encoding=encoding)
        ) from error
