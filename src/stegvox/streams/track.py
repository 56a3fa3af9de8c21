"""What the reader finds in a file."""

from dataclasses import dataclass

from stegvox.core.errors import StegvoxError
from stegvox.g729.frames import FRAMES_PER_SECOND, Stream

G729_PAYLOAD_TYPE = 18
MAX_HOURS = 12
MAX_FRAMES = MAX_HOURS * 3600 * FRAMES_PER_SECOND


class NotG729Error(StegvoxError):
    """A file is in none of the formats that hold G.729. It may still be ordinary audio."""


@dataclass(frozen=True)
class RtpId:
    """An RTP stream's identity. Endpoints read "10.0.2.15:28120" or "[::1]:6000"."""

    ssrc: int
    src: str
    dst: str

    def __str__(self) -> str:
        return f"{self.ssrc:#010x} {self.src} > {self.dst}"


@dataclass(frozen=True)
class Audio:
    """The size of an audio file, which is read from `Track.file` when it is needed."""

    samples: int
    rate: int


@dataclass(frozen=True)
class Track:
    """One stream of a file, whether or not it could be read as G.729.

    Attributes:
        file: the path as given, or "-" for standard input.
        rtp: None for a file that is not a capture.
        codec: "g729", or the other codec's name in lower case.
        frames: None when the stream is unsupported.
        reason: why it is unsupported.
        lost_packets: the sequence numbers that never arrived.
        call: the SIP From, To and Call-ID, where the capture has them. It is the sender's own text.
        notes: what was wrong with the stream or left out of it.
    """

    file: str
    rtp: RtpId | None = None
    codec: str = "g729"
    frames: Stream | None = None
    reason: str | None = None
    lost_packets: int = 0
    call: str | None = None
    notes: tuple[str, ...] = ()
    audio: Audio | None = None

    @property
    def frame_count(self) -> int:
        return self.audio.samples if self.audio else self.frames.speech_frames if self.frames else 0

    @property
    def seconds(self) -> float:
        return (
            self.audio.samples / self.audio.rate
            if self.audio
            else self.frames.seconds
            if self.frames
            else 0.0
        )

    def __str__(self) -> str:
        return f"{self.file} ({self.rtp})" if self.rtp else self.file


def check_length(name: str, frames: int) -> None:
    """Refuse a file once it has given more frames than one stream may hold."""
    if frames > MAX_FRAMES:
        raise StegvoxError(f"{name}: holds more than {MAX_HOURS} hours of frames; split it")
