"""No cut or changed byte may give anything but streams or a one-line error."""

import gzip
import tracemalloc

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from stegvox.core.errors import StegvoxError
from stegvox.core.frames import Kind
from stegvox.g729.decoder import decode_blocks
from stegvox.g729.frames import FIELD_NAMES
from tests.streams import builder as b

pytestmark = pytest.mark.filterwarnings("error")

SPEECH = b.frames(50)
CALL = b.call([*SPEECH[:9], b"\xb4\x56"], kind=97, csrcs=1, extension=b"1234", padding=2)
TUNNELLED = [(time, b.LINKS["erspan"][1](b.udp(content, b.A6, b.B6))) for time, content in b.call(SPEECH[:8])]
FILES = {
    "pcap": b.pcap(b.invite(b.B, {97: "G729"}) + b.on_wire(CALL)),
    "pcapng": b.pcapng(TUNNELLED, links=(1, 1)) + b.pcapng(b.on_wire(b.call(SPEECH[:6])), order=">"),
    "gzip": gzip.compress(b.pcap(b.on_wire(b.call(SPEECH[:10]))), mtime=0),
    "raw": b"".join(SPEECH),
    "serial": b.serial([SPEECH[0], b"\xb4\x56", b"", SPEECH[1]]),
    "wav": b.wav(b"".join(SPEECH[:6]), channels=2),
    "text": b"L1,L2,L3\n12,3,31\n127,0,4\n9,9,9\n",
}


def places(content):
    """Every byte of the headers and the first record, then a sample."""
    return [place for place in range(len(content)) if place < 120 or place % 7 == 0]


def check(read, content):
    try:
        tracks = read(content)
    except StegvoxError as error:
        assert str(error).startswith(f"{read.path}: ")
        assert "\n" not in str(error)
        return
    for track in tracks:
        assert (track.frames is None) == bool(track.reason)
        if stream := track.frames:
            assert stream.positions[0] == 0
            assert (np.diff(stream.positions) > 0).all()
            assert (np.diff(stream.positions)[stream.kinds[:-1] <= Kind.SID] == 1).all()
            assert stream.seconds < 4 * 3600
            if stream.known_fields == FIELD_NAMES:
                assert len(next(decode_blocks(stream))) == round(8000 * min(stream.seconds, 20))


@pytest.mark.parametrize("name", FILES)
def test_truncation(name, read):
    assert all(track.frames for track in read(FILES[name]))
    for size in places(FILES[name]):
        check(read, FILES[name][:size])


@pytest.mark.parametrize("name", FILES)
def test_an_inverted_byte(name, read):
    for place in places(FILES[name]):
        content = bytearray(FILES[name])
        content[place] ^= 0xFF
        check(read, content)


@pytest.mark.parametrize("name", FILES)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(changes=st.lists(st.tuples(st.integers(0, 2**16), st.binary(min_size=1, max_size=4)), max_size=8))
def test_changed_bytes_in_bounded_memory(name, changes, read):
    content = bytearray(FILES[name])
    check(read, content)  # loads the decoder, which is not what is measured
    for place, replacement in changes:
        place %= len(content)
        content[place : place + len(replacement)] = replacement
    tracemalloc.start()
    try:
        check(read, content)
        assert tracemalloc.get_traced_memory()[1] < 60e6
    finally:
        tracemalloc.stop()
