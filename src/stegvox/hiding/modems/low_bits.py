"""Bytes in the remainders of a lossless file's samples, the more of them the more a frame can mask.

A frame is 256 samples of one channel. The first two with sound hold a salt and the header, a bit a sample. In
each later one, four samples spell its depth, and the last 248 hold that many bits each. The bytes of every 32
frames of all channels are one record under AES-GCM. Everything is random to whoever lacks the key, and how
much there is depends on the cover alone.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from numpy.typing import NDArray

from stegvox.core.audio import AudioFile, Samples, read_blocks
from stegvox.core.frames import Bytes
from stegvox.core.keys import Passphrase
from stegvox.hiding.buffer import BlockBuffer, spans
from stegvox.hiding.header import Header
from stegvox.hiding.keying import Keyed, RandomBytes, Sealed
from stegvox.hiding.modems.shaping import Steps, predict, with_remainders
from stegvox.hiding.output import CEILING

_FRAME, _DEPTH_BITS, _PLANE_BYTES = 256, 4, 31
_DATA = np.s_[_FRAME - 8 * _PLANE_BYTES :]
_RECORD_FRAMES, _BLOCK_FRAMES = 32, 512
_SALT_BYTES, _PLACE_BYTES, _TAG_BYTES = 16, 5, 16
_OPENING_FRAMES = 2
_MOST_DEPTH = 12
_FOLLOWING = 0.5  # octaves of noise for each octave of what a frame's predictor leaves
_FINEST_STEP = 2.0**-23


@dataclass(frozen=True)
class Allocation:
    """Which frames of a cover hold how many bits a sample. Frames are counted across channels, then time."""

    cover: AudioFile
    step: float
    full_scale: float
    opening: int  # the frame where the salt starts
    depths: Bytes

    @property
    def capacity(self) -> int:
        """In bytes."""
        sizes = _record_sizes(self.depths, self.cover.channels)
        return int(np.maximum(sizes - _PLACE_BYTES - _TAG_BYTES, 0).sum())


def allocate(cover: AudioFile, step: float, full_scale: float, bits_per_sample: float) -> Allocation:
    """Spread the bits so that the noise rises and falls with the cover. Silence stays silent if it can."""
    levels, sounding = [np.zeros(0, np.float32)], [np.zeros(0, bool)]
    for _, frames in _frame_blocks(cover, step):
        levels.append(predict(frames)[1])
        sounding.append(_has_sound(frames))
    has_sound = np.concatenate(sounding)
    merits = _FOLLOWING * np.log2(np.concatenate(levels)) + has_sound
    merits += np.arange(len(merits)) * 0.618 % 1 / 8  # so that frames of one level do not all step together
    wanted, low, high = bits_per_sample * cover.samples * cover.channels / (8 * _PLANE_BYTES), -20.0, 20.0
    for _ in range(16):
        middle = (low + high) / 2
        low, high = (low, middle) if _depths(merits + middle).sum(dtype=int) > wanted else (middle, high)
    depths = _depths(merits + high)
    opening = int(np.argmax(np.append(has_sound | (depths > 0), True)))
    depths[: opening + _OPENING_FRAMES] = 0
    return Allocation(cover, step, full_scale, opening, depths)


def _depths(merits: NDArray[np.floating]) -> Bytes:
    return merits.clip(0, _MOST_DEPTH).astype(np.uint8)


def carrier(
    allocation: Allocation,
    passphrase: Passphrase | None,
    header: Header,
    payload: BlockBuffer,
    random_bytes: RandomBytes,
) -> Iterator[Samples]:
    """The cover with `header` and the first `allocation.capacity` bytes of `payload` in it."""
    cover, step = allocation.cover, allocation.step
    sealed = Keyed.of(passphrase, salt := random_bytes(_SALT_BYTES)).seal(header, random_bytes)
    opening = np.unpackbits(np.frombuffer(salt + random_bytes(2 * _FRAME // 8), np.uint8))
    opening[8 * _SALT_BYTES :][: len(sealed.bits)] = sealed.bits
    records = _records(allocation, sealed, payload, random_bytes)
    buffer = BlockBuffer(read_blocks(cover.path), row=(cover.channels,))
    for number, (first, frames) in enumerate(_frame_blocks(cover, step, buffer)):
        depths = allocation.depths[first : first + len(frames)]
        content = b"".join(next(records) for _ in _record_sizes(depths, cover.channels))
        remainders, moduli = _spread(content, depths), np.ones_like(frames)
        moduli[:, _DATA] <<= depths[:, None]
        spelt = depths ^ _depth_pad(sealed, number, len(frames))
        remainders[:, :_DEPTH_BITS] = spelt[:, None] >> np.arange(_DEPTH_BITS) & 1
        moduli[_has_sound(frames) | (depths > 0), :_DEPTH_BITS] = 2
        for place in range(_OPENING_FRAMES):
            if 0 <= (row := allocation.opening + place - first) < len(frames):
                remainders[row], moduli[row] = opening[place * _FRAME :][:_FRAME], 2
        ties = sealed.own.pattern("ties", frames.size, number)
        moved = with_remainders(frames, remainders, moduli, ties, int(CEILING * allocation.full_scale / step))
        by_time = moved.reshape(-1, cover.channels, _FRAME).transpose(0, 2, 1)
        yield np.multiply(by_time, step, dtype=np.float32).reshape(-1, cover.channels)
    if cover.samples % _FRAME:
        yield buffer.read(cover.samples // _FRAME * _FRAME, cover.samples)


def _records(
    allocation: Allocation, sealed: Sealed[Keyed], payload: BlockBuffer, random_bytes: RandomBytes
) -> Iterator[bytes]:
    cipher, place = _cipher(sealed), 0
    for number, size in enumerate(_record_sizes(allocation.depths, allocation.cover.channels).tolist()):
        if (room := size - _PLACE_BYTES - _TAG_BYTES) <= 0:
            yield random_bytes(size)
            continue
        content = place.to_bytes(_PLACE_BYTES) + payload.read(place, place + room).tobytes()
        yield cipher.encrypt(number.to_bytes(12), content, None)
        place += room


@dataclass(frozen=True)
class BitLock:
    sealed: Sealed[Keyed]
    step: float
    opening: int

    def receive(self, carrier: AudioFile) -> Iterator[tuple[int, bytes]]:
        """The records that are authentic, each with its place in the payload."""
        cipher = _cipher(self.sealed)
        for block, (first, frames) in enumerate(_frame_blocks(carrier, self.step)):
            spelt = ((frames[:, :_DEPTH_BITS] & 1) @ (1 << np.arange(_DEPTH_BITS))).astype(np.uint8)
            depths = (spelt ^ _depth_pad(self.sealed, block, len(frames))) * _has_sound(frames)
            depths[: max(self.opening + _OPENING_FRAMES - first, 0)] = 0
            ends = _record_sizes(depths, carrier.channels).cumsum()
            records = np.split(_gather(frames, depths), ends[:-1])
            for number, record in enumerate(records, block * _BLOCK_FRAMES // _RECORD_FRAMES):
                try:
                    content = cipher.decrypt(number.to_bytes(12), record.tobytes(), None)
                except InvalidTag:
                    continue
                yield int.from_bytes(content[:_PLACE_BYTES]), content[_PLACE_BYTES:]


def find(carrier: AudioFile, passphrase: Passphrase | None) -> BitLock | None:
    opening, frames = 0, np.zeros((0, _FRAME), np.int64)
    for first, block in _frame_blocks(carrier, _FINEST_STEP, dtype=np.int64):
        if not len(frames):
            opening = first + int(np.argmax(np.append(_has_sound(block), True)))
        frames = np.concatenate([frames, block[max(opening - first, 0) :][:_OPENING_FRAMES]])
        if len(frames) >= _OPENING_FRAMES:
            break
    else:
        return None
    used = int(np.bitwise_or.reduce(frames[0]))
    shift = int(math.log2(used & -used))  # the salt makes some sample odd, which tells the file's step
    bits = (frames.ravel() >> shift & 1).astype(bool)
    keying = Keyed.of(passphrase, np.packbits(bits[: 8 * _SALT_BYTES]).tobytes())
    sealed = keying.open(bits[8 * _SALT_BYTES :][: keying.header_bits])
    return BitLock(sealed, _FINEST_STEP * 2**shift, opening) if sealed else None


def _frame_blocks(
    audio: AudioFile, step: float, buffer: BlockBuffer | None = None, dtype: type = np.int32
) -> Iterator[tuple[int, Steps]]:
    """Blocks of whole frames, in steps, each with its first frame's number."""
    buffer = buffer or BlockBuffer(read_blocks(audio.path), row=(audio.channels,))
    for start, stop in spans(audio.samples // _FRAME, _BLOCK_FRAMES):
        steps = np.rint(buffer.read(start * _FRAME, stop * _FRAME) / np.float32(step))
        by_frame = steps.reshape(-1, _FRAME, audio.channels).transpose(0, 2, 1)
        with np.errstate(invalid="ignore"):  # samples too large for any carrier
            frames: Steps = by_frame.astype(dtype, order="C").reshape(-1, _FRAME)
        yield start * audio.channels, frames


def _has_sound(frames: Steps) -> NDArray[np.bool_]:
    sounding: NDArray[np.bool_] = (frames != frames[:, :1]).any(1)
    return sounding


def _record_sizes(depths: Bytes, channels: int) -> NDArray[np.int64]:
    starts = np.arange(0, len(depths), _RECORD_FRAMES * channels)
    return np.add.reduceat(depths, starts, dtype=np.int64) * _PLANE_BYTES


def _cipher(sealed: Sealed[Keyed]) -> AESGCM:
    return AESGCM(sealed.own.key.child(b"records").secret)


def _depth_pad(sealed: Sealed[Keyed], block: int, frames: int) -> Bytes:
    return sealed.own.key.stream(b"depths %d" % block, frames) % (1 << _DEPTH_BITS)


def _planes(depths: Bytes) -> Iterator[tuple[int, NDArray[np.intp], NDArray[np.intp]]]:
    """For each bit plane: the frames that use it, and which 31 bytes of the content each one holds."""
    starts = depths.cumsum(dtype=np.intp) - depths
    for plane in range(depths.max()):
        frames = np.flatnonzero(depths > plane)
        yield plane, frames, starts[frames] + plane


def _spread(content: bytes, depths: Bytes) -> Steps:
    bits = np.unpackbits(np.frombuffer(content, np.uint8)).reshape(-1, 8 * _PLANE_BYTES)
    remainders = np.zeros((len(depths), _FRAME), np.int32)
    for plane, frames, pieces in _planes(depths):
        remainders[frames, _DATA] |= bits[pieces].astype(np.int32) << plane
    return remainders


def _gather(frames: Steps, depths: Bytes) -> Bytes:
    content = np.zeros((depths.sum(dtype=int), _PLANE_BYTES), np.uint8)
    for plane, chosen, pieces in _planes(depths):
        content[pieces] = np.packbits(frames[chosen, _DATA] & 1 << plane != 0, axis=1)
    return content.ravel()
