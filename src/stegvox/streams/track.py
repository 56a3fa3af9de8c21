"""What the reader finds in a file."""

from dataclasses import dataclass, field

import numpy as np

from stegvox.capture.flow import Flow, RtpId
from stegvox.capture.octets import Integers, Table
from stegvox.core.audio import AudioFile
from stegvox.core.errors import StegvoxError
from stegvox.core.frames import MAX_HOURS as MAX_HOURS
from stegvox.core.frames import FrameStream

PAYLOAD = np.dtype(
    [
        ("packet", "i4"),  # its row in the flow
        ("take", "i4"),  # counts the times that the sender began its numbers anew, or a second one spoke
        ("lost", "i4"),  # sequence numbers that are missing just before it
        ("size", "i4"),
        ("start", "i8"),  # in the flow's octets
        ("time", "f8"),
        ("timestamp", "u4"),
        ("ssrc", "u4"),
        ("sequence", "u2"),
        ("type", "u1"),
        ("cut", "?"),
    ]
)


class NotG729Error(StegvoxError):
    """A file holds no frames of the codec that was asked for. It may still be ordinary audio."""


class NoStreamError(StegvoxError):
    """A capture holds no stream of the kind that was asked for."""


@dataclass(frozen=True, eq=False)
class Track:
    """One stream of a file, in any codec.

    Attributes:
        file: the path as given, or "-" for standard input.
        rtp: None for a file that is not a capture.
        codec: the RTP encoding name of most of it, such as "g729" or "pcmu"; "pcm" for other audio files.
        frames: None where the codec is not one of `codecs.CODECS`, or the payloads are not its frames.
        reason: why there are no frames.
        lost_packets: the sequence numbers that never arrived.
        notes: what was wrong with the stream or left out of it.
        unexamined_seconds: of packets that are neither in any `frames` nor explained.
        others: its passages in another codec or mode, or from a second sender at the same time.
        offset: the seconds from the start of the stream to that of `frames`.
        is_echo: whether it is only another mode's view of a passage before it, with the same sound.
        payloads: a `PAYLOAD` for each distinct one, as they were sent, with redundancy unwrapped.
        voice: those of them that this passage plays.
        codecs: what each payload type turned out to be. `flow.formats` says what it claimed.
        frame_places: the bit of the flow's octets at which each speech frame starts, unless some span
            packets.
    """

    file: str
    rtp: RtpId | None = None
    codec: str = "g729"
    frames: FrameStream | None = None
    reason: str | None = None
    lost_packets: int = 0
    notes: tuple[str, ...] = ()
    audio: AudioFile | None = None
    is_encrypted: bool = False
    unexamined_seconds: float = 0
    others: tuple["Track", ...] = ()
    offset: float = 0
    is_echo: bool = False
    flow: Flow | None = field(default=None, repr=False)
    payloads: Table = field(default_factory=lambda: np.zeros(0, PAYLOAD), repr=False)
    voice: Table = field(default_factory=lambda: np.zeros(0, PAYLOAD), repr=False)
    codecs: dict[int, str] = field(default_factory=dict)
    frame_places: Integers | None = field(default=None, repr=False)

    def __str__(self) -> str:
        return f"{self.file} ({self.rtp})" if self.rtp else self.file

    @property
    def passages(self) -> tuple["Track", ...]:
        return self, *self.others

    @property
    def call(self) -> str | None:
        """The SIP From, To and Call-ID, where the capture has them. It is the sender's own text."""
        return str(self.flow.sip) if self.flow and self.flow.sip else None

    @property
    def start(self) -> float | None:
        """When its first packet was captured, in seconds since 1970."""
        return float(self.flow.packets["time"][0]) if self.flow else None

    @property
    def frame_count(self) -> int:
        if self.frames is None and self.audio:
            return self.audio.samples
        return sum(passage.frames.speech_frames for passage in self.passages if passage.frames)

    @property
    def seconds(self) -> float:
        """From the first frame to the end of the last, gaps included."""
        if self.audio:
            return self.audio.seconds
        return max(one.offset + one.own_seconds for one in self.passages)

    @property
    def own_seconds(self) -> float:
        """Of this passage alone.

        Without frames, by the capture's clock, or by timestamps where it has none.
        """
        if self.frames is not None:
            return self.frames.seconds
        if self.flow is None or len(payloads := self.voice if len(self.voice) else self.payloads) < 2:
            return 0.0
        times = np.sort(payloads["time"])
        if times[0] == times[-1] and (known := self.flow.formats.get(payloads["type"][0])) and known.clock:
            times = np.sort((payloads["timestamp"] - payloads["timestamp"][0]).astype(np.int32)) / known.clock
        return round(float(times[-1] - times[0] + np.median(np.diff(times))), 2)
