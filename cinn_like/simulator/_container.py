"""Unwraps a serialized executable. No part of this format is public, and a new release may change any of it.

Outermost is a header of IFRT's. Then comes PJRT's message, with the compile options and XLA's own message. Each of the
two may be split into the records of a Riegeli file, since protobuf cannot hold more than 2 GB in one piece.
"""

import operator
from collections.abc import Iterator, Mapping
from typing import Any

import cramjam
from google.protobuf.message import Message

from ._schema import Schema, varint

_RIEGELI_SIGNATURE = b"\x83\xaf\x70\xd1\x0d\x88\x4a\x3f"

#: Each block of a Riegeli file starts with a header, wherever that falls within a chunk.
_BLOCK, _BLOCK_HEADER, _CHUNK_HEADER = 1 << 16, 24, 40

_SIMPLE_CHUNK, _TRANSPOSED_CHUNK, _UNCOMPRESSED, _SNAPPY = ord("r"), ord("t"), 0, ord("s")


class Unreadable(Exception):
    """The executable is not in a form that we know."""


def unwrapped(serialized: bytes, schema: Schema) -> Any:
    """The `GpuExecutableProto`."""
    header_size, start = varint(serialized, 0)
    outer = _message("xla.ExecutableAndOptionsProto", serialized[start + header_size :], schema)
    return _message("xla.gpu.GpuExecutableProto", outer.serialized_executable, schema)


def _message(name: str, data: bytes, schema: Schema) -> Any:
    if not data.startswith(_RIEGELI_SIGNATURE):
        return schema.message(name, data)
    first, *records = _records(data)
    message = schema.message(name)
    for purpose, record in zip(schema.message("xla.SplitProtoManifest", first).records, records, strict=True):
        if purpose.HasField("proto_merge_record"):
            message.MergeFromString(record)
        else:
            _override(message, purpose.field_override_record.field_path, record)
    return message


def _override(message: Any, path: Any, value: bytes) -> None:
    """Each part of `path` is a field's number, or a position or a key within the field before it."""

    def key(owner: Any, part: Any) -> Any:
        if isinstance(owner, Message):
            return owner.DESCRIPTOR.fields_by_number[part.field_number].name
        return (part.string_map_key or part.int_map_key) if isinstance(owner, Mapping) else part.repeated_field_index

    *way, last = path
    for part in way:
        message = (getattr if isinstance(message, Message) else operator.getitem)(message, key(message, part))
    (setattr if isinstance(message, Message) else operator.setitem)(message, key(message, last), value)


def _records(file: bytes) -> Iterator[bytes]:
    chunks = b"".join(file[start + _BLOCK_HEADER : start + _BLOCK] for start in range(0, len(file), _BLOCK))
    position = 0
    while position < len(chunks):
        size, kind = int.from_bytes(chunks[position + 8 : position + 16], "little"), chunks[position + 24]
        start, position = position + _CHUNK_HEADER, position + _CHUNK_HEADER + size
        if position > len(chunks):
            raise ValueError("a Riegeli chunk is cut short")
        if kind == _TRANSPOSED_CHUNK:
            raise ValueError("it has a transposed Riegeli chunk")
        if kind == _SIMPLE_CHUNK:
            yield from _records_in(chunks[start:position])


def _records_in(chunk: bytes) -> Iterator[bytes]:
    """It names its compression, and then holds the records' sizes and their bytes."""
    length, start = varint(chunk, 1)
    sizes, values = (_decompressed(x, chunk[0]) for x in (chunk[start : start + length], chunk[start + length :]))
    position = end = 0
    while position < len(sizes):
        size, position = varint(sizes, position)
        end += size
        yield values[end - size : end]


def _decompressed(data: bytes, compression: int) -> bytes:
    if compression == _UNCOMPRESSED:
        return data
    if compression != _SNAPPY:
        raise ValueError(f"its Riegeli chunks have the compression {chr(compression)!r}")
    try:
        return bytes(cramjam.snappy.decompress_raw(data[varint(data, 0)[1] :]))
    except cramjam.DecompressionError as cause:
        raise ValueError(f"a Riegeli chunk is damaged: {cause}") from None
