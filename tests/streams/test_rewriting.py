from dataclasses import replace

import pytest

from stegvox.streams.reader import read_track
from stegvox.streams.rewriting import Sent, rewrite_frames, rewrite_packets
from tests.streams import builder as b

CHECKING = ["-o", "udp.check_checksum:TRUE", "-o", "ip.check_checksum:TRUE"]


@pytest.mark.parametrize("ends", [(b.A, b.B), (b.A6, b.B6)])
def test_changed_and_resized_packets_keep_true_checksums_and_others_stay(ends, tshark, tmp_path):
    first, second, third = (tmp_path / name for name in ("1.pcap", "2.pcapng", "3.pcap"))
    other = b.on_wire(b.call(b.frames(40, 1), ssrc=7, start=0.005), *ends[::-1])
    first.write_bytes(b.pcap(sorted(b.on_wire(b.call(b.frames(40)), *ends) + other)))
    longer = [Sent(b.EPOCH + time, content) for time, content in b.call(b.frames(60, 2), 3, padding=3)]
    rewrite_packets(first, read_track(first, "g729", ssrc=0x1234).flow, longer, second)
    track = read_track(second, "g729", ssrc=0x1234)
    rewrite_frames(second, track, replace(track.frames, fields=track.frames.fields[::-1]), third)
    rows = tshark(third, "rtp.ssrc", "rtp.payload", "udp.checksum.status", options=CHECKING)
    assert {status for ssrc, _, status in rows if ssrc == "0x00001234"} == {"1"}
    for ssrc, frames in (("0x00001234", b.frames(60, 2)[::-1]), ("0x00000007", b.frames(40, 1))):
        assert "".join(payload for own, payload, _ in rows if own == ssrc) == b"".join(frames).hex()
