"""Encoding with the system's opencore-amr and vo-amrwbenc, for covers."""

import ctypes
import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stegvox.amr.frames import MODES, NARROW, WIDE, AmrStream, Band, to_streams
from stegvox.core.errors import StegvoxError

# Debian's package, its library, and the calls that open, run and close an encoder.
_LIBRARIES = {
    NARROW: (
        "libopencore-amrnb0",
        "libopencore-amrnb.so.0",
        "Encoder_Interface_",
        ("init", "Encode", "exit"),
    ),
    WIDE: ("libvo-amrwbenc0", "libvo-amrwbenc.so.0", "E_IF_", ("init", "encode", "exit")),
}


@functools.cache
def _calls(band: Band) -> tuple[Any, Any, Any]:
    package, file, prefix, names = _LIBRARIES[band]
    try:
        library = ctypes.CDLL(file)
    except OSError as error:
        raise StegvoxError(
            f"encoding audio as {band.name.upper()} needs {file}; install it with `apt-get install {package}`"
        ) from error
    start, run, close = (getattr(library, prefix + name) for name in names)
    pointer, number = ctypes.c_void_p, ctypes.c_int
    start.restype, run.argtypes, close.argtypes = (
        pointer,
        [pointer, number, pointer, pointer, number],
        [pointer],
    )
    return start, run, close


def encode(
    samples: NDArray[np.int16], codec: str, *, dtx: bool = False, frame_types: NDArray[np.int64] | None = None
) -> AmrStream:
    """Encode samples at the rate of the mode `codec`, and give that mode's stream.

    `frame_types` gives each frame a mode of its own. With `dtx`, pauses become silence descriptors.
    """
    mode = MODES[codec]
    band, length = NARROW if mode in NARROW.modes else WIDE, mode.schema.frame_samples
    start, run, close = _calls(band)
    frames = np.pad(samples, (0, -len(samples) % length)).reshape(-1, length)  # a copy: encoders write to it
    stored = np.zeros((len(frames), band.width), np.uint8)
    types = [mode.frame_type] * len(frames) if frame_types is None else frame_types.tolist()
    state, source, target = start(dtx) if band is NARROW else start(), frames.ctypes.data, stored.ctypes.data
    for row, frame_type in enumerate(types):
        run(state, frame_type, source + 2 * length * row, target + band.width * row, dtx and band is WIDE)
    close(state)
    kinds = band.kinds(stored[:, 0])
    streams = to_streams(band, stored, kinds, np.arange(len(frames)))
    if own := [stream for stream in streams if stream.codec == codec]:
        return own[0]
    fields = np.zeros((len(frames), len(mode.schema.field_names)), np.int16)
    silent = np.maximum(kinds, np.uint8(1))
    return AmrStream(fields, silent, streams[0].positions, mode.schema.field_names, mode.schema, stored, band)
