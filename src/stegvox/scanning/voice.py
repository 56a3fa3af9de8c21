"""The columns of a passage's voice packets that several checks need, each computed once."""

from functools import cached_property

import numpy as np

from stegvox.capture.octets import Integers
from stegvox.capture.rtp import PADDED, sequence_steps, timestamp_steps
from stegvox.core.frames import Mask
from stegvox.scanning.clues import Floats
from stegvox.scanning.content import is_noise
from stegvox.streams import framing
from stegvox.streams.codecs import BY_ENCODING
from stegvox.streams.formats import PLAYERS
from stegvox.streams.recognition import BYTES_PER_TICK, TAG_BYTES, UNKNOWN, has_true_padding
from stegvox.streams.track import Track

_VIDEO_CLOCK, _VIDEO_BYTES = 90_000, 700
_CLOCKS = np.array([8000, 16_000, 24_000, 32_000, 44_100, 48_000, _VIDEO_CLOCK])
_SAMPLE_PACKETS = 128
_TICK_GRID = 20  # every usual packet's length is a multiple of this
_WIDE_LAG = 32
_LINEAR = ("l8", "l16", "l24")
_LATE_SECONDS = 0.05


def usual(values: Integers) -> tuple[int, float]:
    """The most common value and its share, in a sample from all along."""
    kinds, counts = np.unique(values[:: len(values) // _SAMPLE_PACKETS + 1 | 1], return_counts=True)
    return (int(kinds[counts.argmax()]), float(counts.max() / counts.sum())) if len(kinds) else (0, 0)


class Voice:
    """Rows are payloads in the order that they were sent. Steps lead from each row to the next."""

    def __init__(self, track: Track) -> None:
        assert track.flow is not None
        self.track, self.flow, self.rows, self.codec = track, track.flow, track.voice, track.codec
        self.times: Floats = np.ascontiguousarray(self.rows["time"])
        self.starts: Integers = np.ascontiguousarray(self.rows["start"])
        if self.codec == UNKNOWN and not track.is_encrypted:  # hidden bytes may have kept it unnamed
            first = self.rows[:_SAMPLE_PACKETS]
            self.codec = (
                framing.amr_name(self.flow.octets, first["start"], first["size"] * np.int64(~first["cut"]))
                or UNKNOWN
            )

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def is_opaque(self) -> bool:
        """Whether nothing is known of what its payloads should hold."""
        return self.track.is_encrypted or self.codec == UNKNOWN or self.is_video

    @property
    def may_encrypt(self) -> bool:
        return self.flow.has_handshake or any(media.secure or media.offers_keys for media in self.flow.media)

    @property
    def has_ciphertext(self) -> bool:
        """Whether any of the stream is SRTP, or may be where its codec shows no tags."""
        is_untold = self.may_encrypt and self.codec not in BYTES_PER_TICK
        return self.track.is_encrypted or is_untold or bool(self.is_sealed.any())

    @cached_property
    def is_video(self) -> bool:
        if self.codec in BYTES_PER_TICK or self.codec in PLAYERS or not len(self):
            return False
        is_in_pieces = 10 * np.count_nonzero(self.ticks == 0) > len(self)
        is_large = self.codec == UNKNOWN and self.rows["size"].mean() > _VIDEO_BYTES
        return bool(self.clock == _VIDEO_CLOCK or is_in_pieces or is_large)

    @cached_property
    def padded(self) -> Integers:
        """The rows of the flow whose padding flag is set."""
        return np.flatnonzero(self.flow.packets["flags"] & PADDED)

    @cached_property
    def has_true_padding(self) -> bool:
        if not len(self.padded) or not has_true_padding(self.flow, is_opaque=self.is_opaque):
            return False
        # Where the samples fill the packet, the last of them only looks like a count.
        packets = self.flow.packets.take(self.padded)
        room, _ = usual(packets["length"].astype(np.int64) - packets["header"])
        is_full = room == BYTES_PER_TICK.get(self.codec, 0) * self.usual_ticks
        return not is_full or len(np.unique(packets["padding"])) <= 2

    @cached_property
    def sizes(self) -> Integers:
        """Without padding, where that can be told from the payload."""
        if not len(self.padded) or self.has_true_padding:
            return self.rows["size"].astype(np.int64)
        packets = self.flow.packets.take(self.rows["packet"])
        whole = packets["length"].astype(np.int64) - packets["header"]
        return np.where(packets["padding"] > 0, whole, self.rows["size"])

    @cached_property
    def is_whole(self) -> Mask:
        is_whole: Mask = ~self.rows["cut"] & (self.sizes > 0)
        return is_whole

    @cached_property
    def ticks(self) -> Integers:
        return timestamp_steps(self.rows)

    @cached_property
    def gaps(self) -> Floats:
        """Between arrivals, in seconds."""
        return self.times[1:] - self.times[:-1]

    @cached_property
    def follows(self) -> Mask:
        """Whether no packet was sent between the two."""
        follows: Mask = sequence_steps(self.rows) == 1
        return follows

    @cached_property
    def usual_ticks(self) -> int:
        """A packet's length, even where the timestamps' lowest bits are disturbed. 0 if it cannot be told."""
        ticks = self.ticks[self.follows]
        most_common, share = usual(ticks)
        if share < 0.8 and len(ticks) > 2 * _WIDE_LAG and (most_common % _TICK_GRID or share < 0.1):
            sums = np.cumsum(ticks)
            typical = np.median(sums[_WIDE_LAG:] - sums[:-_WIDE_LAG]) / _WIDE_LAG
            return max(round(typical / _TICK_GRID) * _TICK_GRID, 0)
        return max(most_common, 0)

    @cached_property
    def clock(self) -> int:
        """The RTP clock's rate: the usual one that the capture's clock shows, or else as claimed."""
        if len(self) > 2 * _WIDE_LAG:
            marks = self.rows[:: max(len(self) // 16, _WIDE_LAG)]
            seconds = np.diff(marks["time"])
            if (seconds > 0).all():
                rate = np.sort(timestamp_steps(marks) / seconds)[len(seconds) // 2]
                if abs((nearest := int(_CLOCKS[np.abs(_CLOCKS - rate).argmin()])) - rate) < 0.1 * nearest:
                    return nearest
        claimed = self.flow.formats.get(int(self.rows["type"][0])) if len(self) else None
        return (claimed and claimed.clock) or 8000

    @cached_property
    def own_sizes(self) -> Integers:
        """The bytes of each payload that its codec accounts for, or `framing.BROKEN`."""
        sizes = self.sizes
        if self.codec in BYTES_PER_TICK:
            sizes = self._as_time_allows()
        elif self.codec in _LINEAR and (ticks := self.usual_ticks) and usual(self.ticks)[1] > 0.9:
            sizes = np.minimum(
                sizes, max(usual(sizes)[0] // ticks, 1) * np.maximum(np.r_[self.ticks, 0], ticks)
            )
        if self.track.is_encrypted:
            return sizes
        own = framing.own_sizes(self.codec, self.flow.octets, self.starts, np.where(self.is_whole, sizes, 0))
        return np.where(self.is_whole, own, sizes)

    def _as_time_allows(self) -> Integers:
        """Some senders stamp a packet's end, and some stamp wrongly, which the capture's clock then shows."""
        rate, ticks = BYTES_PER_TICK[self.codec], self.usual_ticks
        if not ticks or self.sizes.max() <= rate * ticks:
            return self.sizes
        steps = np.where(self.follows & (self.ticks % _TICK_GRID == 0), self.ticks, 0)
        steps = np.maximum(steps, np.where(self.ticks == self.sizes[:-1] / rate, self.ticks, 0))
        before = np.where(steps == self.sizes[1:] / rate, steps, 0)
        allowed = np.ceil(rate * np.maximum(np.maximum(np.r_[steps, 0], np.r_[0, before]), ticks)).astype(int)
        flowing = self.follows & (self.ticks < 2 * ticks)
        seconds, sent = self.gaps[flowing].sum(), self.sizes[:-1][flowing].sum()
        is_slow = 1.2 * self.ticks[flowing].sum() < sent / rate <= 1.05 * 8000 * seconds
        is_stereo = (self.sizes == 2 * allowed).all() and self._claims_stereo()
        return self.sizes if is_slow or is_stereo else np.minimum(self.sizes, allowed)

    def _claims_stereo(self) -> bool:
        claimed = self.flow.formats.get(int(self.rows["type"][0]))
        return claimed is not None and claimed.channels == 2

    @cached_property
    def overtaken_by(self) -> Floats:
        """The seconds by which each arrived after a packet that was sent later, or 0."""
        if not (self.gaps < 0).any():
            return np.zeros(len(self))
        earliest = np.empty(len(self))
        for take in np.split(np.arange(len(self)), np.flatnonzero(np.diff(self.rows["take"])) + 1):
            earliest[take] = np.minimum.accumulate(self.times[take][::-1])[::-1]
        return self.times - earliest

    @cached_property
    def is_late(self) -> Mask:
        """Too late for a jitter buffer, and overtaken by more than the next packet."""
        return self.overtaken_by > max(_LATE_SECONDS, 1.5 * self.usual_ticks / self.clock)

    @cached_property
    def is_sealed(self) -> Mask:
        """The payloads that have an SRTP tag, in a stream that is plain elsewhere or only authenticated.

        A call that turns to ZRTP keeps its tags to the end, whether or not the capture has the handshake.
        """
        if self.codec not in BYTES_PER_TICK:
            return np.zeros(len(self), bool)
        has_tag = np.isin(self.sizes - self._as_time_allows(), TAG_BYTES)
        turn = len(self) - int(np.r_[has_tag[::-1], False].argmin())
        has_turned = 0 < turn < len(self) and not has_tag[:turn].any() and not self._is_speech_from(turn)
        return has_tag & (self.may_encrypt or has_turned)

    def _is_speech_from(self, row: int) -> bool:
        return not is_noise(self.flow.octets.join(self.starts[row:], self.sizes[row:] * self.is_whole[row:]))

    @property
    def title(self) -> str:
        return BY_ENCODING[self.codec].title if self.codec in BY_ENCODING else self.codec.upper()

    def contents(self, rows: Mask | Integers) -> bytes:
        return self.flow.octets.join(self.starts[rows], (self.sizes * self.is_whole)[rows]).tobytes()
