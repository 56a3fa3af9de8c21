"""After Huang: each whole lag's parity carries a bit. A wrong lag gives way to the nearest right one."""

import numpy as np

from stegvox.amr.lags import lag_code
from stegvox.core.frames import Fields
from stegvox.core.keys import Key
from stegvox.embedding.amr.method import AmrMethod
from stegvox.embedding.coders import Bits

_BLOCK_FRAMES = 10_000  # each weighs 128 relative lags


class LagParity(AmrMethod):
    families = ("lag",)

    def read(self, fields: Fields, codec: str, key: Key) -> Bits:
        code = lag_code(codec)
        return (code.whole(code.lags(fields)) % 2).astype(np.int8)

    def write(self, fields: Fields, bits: Bits, codec: str, key: Key) -> None:
        code = lag_code(codec)
        for start in range(0, len(fields), _BLOCK_FRAMES):
            rows = slice(start, start + _BLOCK_FRAMES)
            fields[rows, code.columns] = code.nearest(code.lags(fields[rows]), bits[rows])
