"""Reading the messages of format version 1, which only G.729 carried."""

from collections.abc import Sequence

import numpy as np

from stegvox.core.keys import Key, Passphrase
from stegvox.embedding.embedder import PlugIn
from stegvox.embedding.message import unseal
from stegvox.embedding.method import AnyMethod
from stegvox.g729.frames import Stream

_METHODS = ("cnv", "cnv-substitute", "pms", "pulse-lsb")
_USUAL_RATES = (*(percent / 100 for percent in range(100, 0, -1)), 0.005, 0.001)


def read_version_1(
    stream: Stream, methods: Sequence[AnyMethod], rate: float | None, passphrase: Passphrase
) -> bytes | None:
    """That format has no mark of its rate, so without one each whole percentage is tried."""
    methods = [method for method in methods if method.name in _METHODS or isinstance(method, PlugIn)]
    for key in Key.of_version_1(passphrase) if methods else ():
        draws = np.frombuffer(key.derive(b"frames", 4 * stream.speech_frames), "<u4") / 2**32
        for bits in (method.symbols(stream, key) for method in methods):
            for each in [rate] if rate else _USUAL_RATES:
                if (message := unseal(np.packbits(bits[draws < each]).tobytes(), key, version=1)) is not None:
                    return message
    return None
