"""A message's frame: AES-SIV (RFC 5297) over the message, so that every embedded bit looks random.

tag (16 bytes) | version (1) and length (3), masked | encrypted salt (4) and message
"""

import secrets
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV

from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike
from stegvox.core.keys import Key

VERSION = 2
_TAG, _HEADER, _SALT = 16, 4, 4
OVERHEAD_BYTES = _TAG + _HEADER + _SALT
MAX_MESSAGE_BYTES = 2**24 - 1


def read_message(path: PathLike) -> bytes:
    with Path(path).open("rb") as file:
        message = file.read(MAX_MESSAGE_BYTES + 1)
    if len(message) > MAX_MESSAGE_BYTES:
        raise StegvoxError(f"{path}: is larger than any cover's capacity, {MAX_MESSAGE_BYTES} bytes")
    return message


def seal(message: bytes, key: Key) -> bytes:
    header = bytes([VERSION]) + len(message).to_bytes(3)
    sealed = _cipher(key).encrypt(secrets.token_bytes(_SALT) + message, [header])
    return sealed[:_TAG] + _mask(header, sealed[:_TAG], key) + sealed[_TAG:]


def unseal(carried: bytes, key: Key, version: int = VERSION) -> bytes | None:
    """The message at the start of `carried`, or None if there is none under this key."""
    if len(carried) < OVERHEAD_BYTES:
        return None
    tag = carried[:_TAG]
    header = _mask(carried[_TAG : _TAG + _HEADER], tag, key)
    if header[0] != version:
        return None
    body = carried[_TAG + _HEADER : OVERHEAD_BYTES + int.from_bytes(header[1:])]
    try:
        return _cipher(key).decrypt(tag + body, [header])[_SALT:]
    except InvalidTag:
        return None


def _cipher(key: Key) -> AESSIV:
    return AESSIV(key.derive(b"message", 64))


def _mask(header: bytes, tag: bytes, key: Key) -> bytes:
    return bytes(a ^ b for a, b in zip(header, key.derive(b"header" + tag, _HEADER), strict=True))
