"""Digests by which a report tells whether a file has changed. One that was only saved another way has not."""

import hashlib
import json
from collections.abc import Iterable

_LENGTH = 16


def digest_of_parts(parts: Iterable[bytes]) -> str:
    whole = hashlib.sha256()
    for part in parts:
        whole.update(hashlib.sha256(part).digest())
    return whole.hexdigest()[:_LENGTH]


def digest_of_data(data: object) -> str:
    """Of what a TOML or JSON file says, whatever its comments, its layout and the order of its keys."""
    return digest_of_parts([json.dumps(data, sort_keys=True, default=str).encode()])


def digest_of_source(source: bytes) -> str:
    """Of text, without its byte order mark, the form of its line ends, or blank lines at its end. Of bytes, of all."""
    try:
        text = source.decode("utf-8-sig")
    except UnicodeDecodeError:
        return digest_of_parts([source])
    return digest_of_parts([text.replace("\r\n", "\n").rstrip().encode()])
