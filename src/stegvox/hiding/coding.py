"""Running the networks over a recording of any length, a chunk of frames at a time."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from stegvox.core.audio import Samples
from stegvox.hiding.header import Header
from stegvox.hiding.model import Hider
from stegvox.hiding.modulo import Reception
from stegvox.hiding.recordings import Tape, spans
from stegvox.hiding.transforms import FRAME, Transform, mdct, mixing, stft

_CHUNK = 384
_CONTEXT = 10  # frames on each side; more than any of the networks sees
_HOPELESS_NOISE = 0.5  # sound that is no carrier at all measures 0.58

FrameSource = Callable[[int, int], Samples]


def frames_of(blocks: Iterable[Samples], transform: Transform, scale: float = 1) -> FrameSource:
    """A function from (start, stop), which must move forwards, to those frames divided by `scale`."""
    tape, hop = Tape(blocks), transform.hop
    return lambda start, stop: transform.analyse(
        tape.read(start * hop - transform.overlap, stop * hop) / scale
    )


def _with_context(network: FrameSource, start: int, stop: int) -> Samples:
    return network(start - _CONTEXT, stop + _CONTEXT)[_CONTEXT:-_CONTEXT]


def _samples(network: FrameSource, transform: Transform, start: int, stop: int) -> Iterator[Samples]:
    """The samples from frame `start`'s newest hop up to frame `stop`'s."""
    extra = transform.overlap // transform.hop
    for low, high in spans(stop - start, _CHUNK):
        yield transform.synthesise(_with_context(network, start + low, start + high + extra))


def to_symbols(secret: Iterable[Samples], frames: int, header: Header, hider: Hider) -> Iterator[Samples]:
    """`header.kept` symbols for each frame of the secret."""
    source, bins = frames_of(secret, mdct(), header.scale), hider.bins

    def send(start: int, stop: int) -> Samples:
        kept = np.pad(source(start, stop)[:, : header.kept], ((0, 0), (0, bins - header.kept)))
        return hider.sender(secret=kept, mixing=mixing(header.kept, bins))

    return (_with_context(send, start, stop).ravel() for start, stop in spans(frames, _CHUNK))


def from_symbols(reception: Reception, span: range, header: Header, hider: Hider) -> Iterator[Samples]:
    """The secret's samples, from the frames in `span`."""
    tape, kept, bins = Tape(reception.rows, row=(2,)), header.kept, hider.bins

    def receive(start: int, stop: int) -> Samples:
        rows = tape.read(start * kept - reception.first, stop * kept - reception.first).reshape(-1, kept, 2)
        numbers = np.arange(start, stop)[:, None]
        noise = rows[..., 1].mean(1, keepdims=True)
        held = (numbers >= span.start) & (numbers < span.stop) & (noise < _HOPELESS_NOISE)
        frames = hider.receiver(symbols=rows[..., 0] * held, mixing=mixing(kept, bins), noise=noise * held)
        return np.pad(frames * held * np.float32(header.scale), ((0, 0), (0, FRAME - bins)))

    return _samples(receive, mdct(), span.start, span.stop)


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
        return (hider.sender(secret=secrets(start, stop), cover=frames) - frames) * level

    return _samples(change, stft(), 0, -(-samples // stft().hop))


def paper_secret(
    carrier: Iterable[Samples], level: float, samples: int, header: Header, hider: Hider
) -> Iterator[Samples]:
    source = frames_of(carrier, stft(), level)

    def receive(start: int, stop: int) -> Samples:
        return hider.receiver(carrier=source(start, stop)) * header.scale

    return _samples(receive, stft(), 0, -(-samples // stft().hop))
