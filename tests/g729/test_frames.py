import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from stegvox.g729.frames import FIELD_BITS, pack, unpack


@given(st.binary(min_size=10, max_size=10))
def test_fields_are_the_frames_bits_in_order(frame):
    packed = np.frombuffer(frame, np.uint8)[None]
    (fields,) = unpack(packed)
    written = "".join(f"{value:0{width}b}" for value, width in zip(fields, FIELD_BITS, strict=True))
    assert int(written, 2) == int.from_bytes(frame)
    assert pack(fields[None]).tobytes() == frame
