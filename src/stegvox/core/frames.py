"""What every codec's frames have in common: a schema of fields, and a stream of rows in time."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from stegvox.core.errors import StegvoxError
from stegvox.core.progress import log

MAX_HOURS = 12  # of frames in one stream

Fields = NDArray[np.int16]
Bytes = NDArray[np.uint8]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Schema:
    """A codec's name, its clock, and the fields of one frame in the order that they are sent."""

    codec: str
    sample_rate: int
    frame_samples: int
    field_names: tuple[str, ...]
    field_bits: tuple[int, ...]

    @property
    def frames_per_second(self) -> int:
        return self.sample_rate // self.frame_samples


class Kind(IntEnum):
    """What a row of a stream stands for."""

    SPEECH = 0
    SID = 1
    NOT_SENT = 2
    LOST = 3


@dataclass(frozen=True, eq=False)
class FrameStream:
    """One direction of a call, in any codec.

    A row of kind NOT_SENT or LOST lasts until the next row, so a long hold costs one row. Every other row
    lasts one frame. Two speech rows are therefore neighbours in time exactly when they are adjacent.

    Attributes:
        fields: (rows, fields), in the schema's order. A SID row has its own fields first.
        kinds: (rows,) values of `Kind`.
        positions: (rows,) the start of each row in frames, rising from 0.
        known_fields: the fields that the source holds. The other columns are zero.
    """

    fields: Fields
    kinds: NDArray[np.uint8]
    positions: NDArray[np.int64]
    known_fields: tuple[str, ...]
    schema: Schema

    @property
    def codec(self) -> str:
        return self.schema.codec

    @property
    def is_speech(self) -> Mask:
        return np.equal(self.kinds, Kind.SPEECH)

    @property
    def speech_frames(self) -> int:
        return int(np.count_nonzero(self.is_speech))

    @property
    def seconds(self) -> float:
        """The time from the first frame to the end of the last, gaps included."""
        frames = int(self.positions[-1]) + 1 if len(self.positions) else 0
        return frames / self.schema.frames_per_second

    def require(self, fields: tuple[str, ...], name: object, user: str) -> None:
        """Refuse a stream, called `name` in the error, that lacks `fields` which `user` needs."""
        if missing := [field for field in fields if field not in self.known_fields]:
            raise StegvoxError(
                f"{name}: {user} needs {','.join(missing)}, but it holds only {','.join(self.known_fields)}"
            )

    def warn_of_dropped_time(self, holder: str, mend: str = "") -> None:
        """Say how much is missing from an output that holds speech frames only."""
        if not self.is_speech.all():
            dropped = self.seconds - self.speech_frames / self.schema.frames_per_second
            log.warning(
                "%s holds speech frames only: %.2f s of silence and gaps are left out%s",
                holder,
                dropped,
                mend,
            )
