"""Running the networks over a recording of any length, a chunk of frames at a time.

Blocks are (samples, channels), and frames are (frames, channels, bins).
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from stegvox.core.audio import Samples
from stegvox.hiding.buffer import BlockBuffer, spans
from stegvox.hiding.header import Header
from stegvox.hiding.model import Hider
from stegvox.hiding.modems.modulo import Reception
from stegvox.hiding.transforms import FRAME, Transform, mdct, mixing, stft

_CHUNK = 384
_CONTEXT = 10  # frames on each side; more than any of the networks sees
_HOPELESS_NOISE = 0.5  # sound that is no carrier at all measures 0.58

FrameSource = Callable[[int, int], Samples]


def _by_channel(function: Callable[..., Samples], *arrays: Samples) -> Samples:
    return np.stack([function(*(a[:, channel] for a in arrays)) for channel in range(arrays[0].shape[1])], 1)


def frames_of(
    blocks: Iterable[Samples], transform: Transform, scale: float = 1, channels: int = 1
) -> FrameSource:
    """A function from (start, stop), which must move forwards, to those frames divided by `scale`."""
    buffer, hop = BlockBuffer(blocks, row=(channels,)), transform.hop
    return lambda start, stop: _by_channel(
        transform.analyse, buffer.read(start * hop - transform.overlap, stop * hop) / scale
    )


def _with_context(network: FrameSource, start: int, stop: int) -> Samples:
    return network(start - _CONTEXT, stop + _CONTEXT)[_CONTEXT:-_CONTEXT]


def _samples(network: FrameSource, transform: Transform, start: int, stop: int) -> Iterator[Samples]:
    """The samples from frame `start`'s newest hop up to frame `stop`'s."""
    extra = transform.overlap // transform.hop
    for low, high in spans(stop - start, _CHUNK):
        yield _by_channel(transform.synthesise, _with_context(network, start + low, start + high + extra))


def to_symbols(
    secret: Iterable[Samples], frames: int, header: Header, hider: Hider, bins: int
) -> Iterator[Samples]:
    """`header.kept` symbols for each frame of each channel, from networks that code its lowest `bins`."""
    source = frames_of(secret, mdct(), header.scale, header.channels)

    def send(channel: Samples) -> Samples:
        kept = np.pad(channel[:, : header.kept], ((0, 0), (0, bins - header.kept)))
        return hider.sender(secret=kept, mixing=mixing(header.kept, bins))

    for start, stop in spans(frames, _CHUNK):
        yield _with_context(lambda low, high: _by_channel(send, source(low, high)), start, stop).ravel()


def from_symbols(
    reception: Reception, span: range, header: Header, hider: Hider, bins: int
) -> Iterator[Samples]:
    """The secret's samples, from the frames in `span`."""
    buffer, kept, width = BlockBuffer(reception.rows, row=(2,)), header.kept, header.kept * header.channels

    def receive(rows: Samples, held: Samples) -> Samples:
        noise = rows[..., 1].mean(1, keepdims=True)
        held = held * (noise < _HOPELESS_NOISE)
        noise = np.where(held, noise, np.float32(reception.noise_of_gaps))
        frames = hider.receiver(symbols=rows[..., 0] * held, mixing=mixing(kept, bins), noise=noise)
        return np.pad(frames * held * np.float32(header.scale), ((0, 0), (0, FRAME - bins)))

    def frames(start: int, stop: int) -> Samples:
        rows = buffer.read(start * width - reception.first, stop * width - reception.first)
        numbers = np.arange(start, stop)[:, None]
        held = ((numbers >= span.start) & (numbers < span.stop)).astype(np.float32)
        return _by_channel(lambda channel: receive(channel, held), rows.reshape(-1, header.channels, kept, 2))

    return _samples(frames, mdct(), span.start, span.stop)


def paper_changes(
    cover: Iterable[Samples],
    level: float,
    secret: Iterable[Samples],
    samples: int,
    header: Header,
    hider: Hider,
) -> Iterator[Samples]:
    """What the paper's networks add to the first `samples` of a cover, which they see divided by `level`."""
    covers, secrets = frames_of(cover, stft(), level), frames_of(secret, stft(), header.scale)

    def change(start: int, stop: int) -> Samples:
        frames = covers(start, stop)
        return (hider.sender(secret=secrets(start, stop)[:, 0], cover=frames[:, 0])[:, None] - frames) * level

    return _samples(change, stft(), 0, -(-samples // stft().hop))


def paper_secret(
    carrier: Iterable[Samples], level: float, samples: int, header: Header, hider: Hider
) -> Iterator[Samples]:
    source = frames_of(carrier, stft(), level)

    def receive(start: int, stop: int) -> Samples:
        return hider.receiver(carrier=source(start, stop)[:, 0])[:, None] * header.scale

    return _samples(receive, stft(), 0, -(-samples // stft().hop))
