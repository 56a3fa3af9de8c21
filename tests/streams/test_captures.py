"""Containers, links and signalling."""

import gzip
import json
import struct
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from stegvox.capture import spool
from stegvox.capture.flow import RtpId
from stegvox.core import source
from stegvox.core.errors import StegvoxError
from stegvox.core.frames import Kind
from stegvox.g729.frames import pack
from stegvox.streams import captures
from stegvox.streams.reader import read_stream, read_streams
from tests.streams import builder as b

SPEECH = b.frames(120)
CALL = b.call(SPEECH)
WIRE = b.on_wire(CALL)
# Timestamps and sequence numbers run on through this pause, so only the capture's clock shows it.
PAUSED = b.on_wire([(time + 7.5 * (index >= 30), packet) for index, (time, packet) in enumerate(CALL)])


def speech_of(track):
    return [row.tobytes() for row in pack(track.frames.fields[track.frames.is_speech])]


def test_real_captures_have_tsharks_streams_and_counts(test_data):
    for name, streams in json.loads((test_data / "captures/expected.json").read_text()).items():
        found = {str(track.rtp): track for track in read_streams(test_data / "captures" / name)}
        for stream in streams:
            track = found.pop(f"{stream['ssrc']} {stream['flow']}")
            assert track.lost_packets == stream["seq_missing"], name
            assert len(track.flow.packets) == stream["packets"], name
            if "g729_frames" in stream:  # tshark counts one take of a repeated number, and stegvox each
                frames = 5066 if name == "rtpproxy-sess6.a.pcap" else stream["g729_frames"]
                assert track.frame_count == frames, name
        # tshark takes one file's port for another protocol's, and does not look for RTP in TCP.
        beyond = {"rtpproxy-dlt-null.pcap": ["gsm"] * 3, "ndpi-rtp-vlan.pcapng": ["pcma"]}
        assert [track.codec for track in found.values()] == beyond.get(name, [])


def test_real_capture_gives_tsharks_payloads_and_the_sip_call(test_data, tshark):
    path = test_data / "captures/wireshark-sip-rtp-g729a.pcap"
    (track,) = read_streams(path)
    assert b"".join(speech_of(track)).hex() == "".join(row[0] for row in tshark(path, "rtp.payload"))
    assert track.call.endswith("To: test <sip:test@10.0.2.15:5060>, Call-ID: 1-24411@10.0.2.20")


def test_real_captures_name_their_codecs(test_data):
    def codecs(name):
        return [track.codec for track in read_streams(test_data / f"captures/wireshark-sip-rtp-{name}.pcap")]

    assert codecs("g711") == ["pcmu", "pcma"]
    assert codecs("g726")[:4] == ["g726-16", "g726-24", "g726-32", "g726-40"]


def test_every_link_over_both_ip_versions(read, tshark):
    cases = [(*link, ends) for link in b.LINKS.values() for ends in [(b.A, b.B), (b.A6, b.B6)]]
    sections = []
    for ssrc, (link, wrap, ends) in enumerate(cases):
        packets = [(time, wrap(b.udp(content, *ends))) for time, content in b.call(SPEECH, ssrc=ssrc)]
        (track,) = read(b.pcap(packets, link))
        assert speech_of(track) == SPEECH, ssrc
        sections.append(b.pcapng(packets, [link]))
    tracks = read(b"".join(sections))
    assert [speech_of(track) for track in tracks] == [SPEECH] * len(cases)
    assert tracks[0].rtp == RtpId(0, "192.0.2.10:20000", "198.51.100.7:30000")
    assert tracks[-1].rtp == RtpId(len(cases) - 1, "[2001:db8::a]:20000", "[2001:db8::b]:30000")
    payloads = "".join(row[0] for row in tshark(read.path, "rtp.payload"))
    assert payloads == b"".join(SPEECH).hex() * len(cases)


CONTAINERS = {
    "big-endian": b.pcap(PAUSED, order=">"),
    "nanoseconds": b.pcap(PAUSED, nanoseconds=True),
    "gzip": gzip.compress(b.pcap(PAUSED)),
    "pcapng big-endian nanoseconds gzip": gzip.compress(b.pcapng(PAUSED, order=">", digits=9)),
    "pcapng old blocks": b.pcapng(PAUSED, links=(1, 1), order=">", kind=2),
    "pcapng unlike interfaces": b.pcapng(
        [(time, packet[14 * (index % 2) :]) for index, (time, packet) in enumerate(PAUSED)], links=(1, 101)
    ),
    "pcapng unlike sections": b.pcapng(PAUSED[:20]) + b.block(4, bytes(4)) + b.pcapng(PAUSED[20:], digits=3),
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_containers(name, read, tshark):
    (track,) = read(CONTAINERS[name])
    assert (speech_of(track), track.frames.seconds, track.notes) == (SPEECH, 8.7, ())
    assert float(tshark(read.path, "frame.time_relative")[-1][0]) == pytest.approx(8.68)


def test_sections_of_either_byte_order_and_blocks_without_times(read):
    (track,) = read(b.pcapng(WIRE[:20], kind=3) + b.pcapng(WIRE[20:], order=">", kind=3))
    assert (speech_of(track), track.frames.seconds) == (SPEECH, 1.2)


@pytest.mark.parametrize("format", ["pcapng", "nsecpcap", "modpcap"])
def test_files_that_wireshark_writes(format, read, program, tmp_path):
    read(b.pcap(PAUSED))
    subprocess.run(
        [program("editcap"), "-F", format, "-a", "3:note", read.path, tmp_path / "out"], check=True
    )
    (track,) = read_streams(tmp_path / "out")
    assert (speech_of(track), track.frames.seconds) == (SPEECH, 8.7)


def test_ip_options_turn_channels_and_rtp_extras(read, tshark):
    def hop_by_hop(content):
        return b.ip(b"\x11\0\x01\x04\0\0\0\0" + b.udp_header(content) + content, b.A6, b.B6, protocol=0)

    def ipv4_options(content):
        return b"\x46" + b.ip(bytes(4) + b.udp_header(content) + content)[1:]

    def turn(content):
        return b.udp(struct.pack(">HH", 0x4001, len(content)) + content + bytes(-len(content) % 4))

    packets = b.call(SPEECH, csrcs=3, extension=b"12345678", padding=5)
    for wrap in (turn, hop_by_hop, ipv4_options):
        (track,) = read(b.pcap([(time, b.ethernet(wrap(content))) for time, content in packets]))
        assert speech_of(track) == SPEECH
    assert "".join(row[0] for row in tshark(read.path, "rtp.payload")) == b"".join(SPEECH).hex()


@pytest.mark.parametrize("container", [b.pcap, b.pcapng])
def test_concurrent_calls_across_blocks_and_spool_runs(container, read, monkeypatch):
    monkeypatch.setattr(source.Source.read, "__defaults__", (997,))
    monkeypatch.setattr(spool, "RUN_BYTES", 3000)
    calls = [b.frames(60, seed) for seed in range(25)]
    packets = [
        packet
        for index, speech in enumerate(calls)
        for packet in b.on_wire(b.call(speech, start=index / 5000), (b.A[0], 20_000 + 2 * index))
    ]
    assert [speech_of(track) for track in read(container(sorted(packets)))] == calls


def test_stun_rtcp_icmp_dns_and_ciphertext_are_not_streams(read):
    random = np.random.default_rng(0)
    noise = [b.udp(random.bytes(60)) for _ in range(3000)]
    for index in range(20):
        noise += [
            b.udp(struct.pack(">HHI", 1, 0, 0x2112A442) + random.bytes(12)),
            b.udp(struct.pack(">BBH", 0x81, 200, 6 + index) + bytes(24 + 4 * index)),
            b.udp(struct.pack(">HHQ", 0x8012, 0x8180 + index, 1 << 48) + bytes(20), (b.A[0], 53)),
            b.ip(b"\x03\x03\0\0\0\0\0\0" + b.udp(b.call(SPEECH, ssrc=9)[index][1]), b.B, b.A, protocol=1),
            b.ip(b"\x01\x04\0\0\0\0\0\0" + b.udp(CALL[index][1], b.A6, b.B6), b.B6, b.A6, protocol=58),
        ]
    noise += [b.udp(b.rtp(int(number), 0, bytes(20), ssrc=0)) for number in random.integers(2**16, size=2000)]
    packets = [(0, b.ethernet(packet)) for packet in noise]
    assert read(b.pcap(packets)) == []
    (track,) = read(b.pcap(WIRE[:1] + packets + WIRE[1:]))
    assert speech_of(track) == SPEECH


@pytest.mark.parametrize("name", ["G729", "g729a", "G.729AB"])
@pytest.mark.parametrize("ends", [(b.A, b.B), (b.A6, b.B6)])
def test_sdp_maps_a_dynamic_type(name, ends, read):
    short = b.on_wire(b.call(SPEECH[:10], kind=97), *ends)  # too short to be known by its frames
    assert read(b.pcap(short))[0].codec == "unknown"
    (track,) = read(b.pcap(b.invite(ends[1], {97: name, 101: "telephone-event"}) + short))
    assert speech_of(track) == SPEECH[:10]
    assert track.call == "From: <sip:a@example.com>, To: <sip:b@example.com>, Call-ID: one@example.com"


def test_a_dynamic_type_without_sdp_is_known_by_its_frames(read):
    assert speech_of(read(b.pcap(b.on_wire(b.call(SPEECH, kind=111))))[0]) == SPEECH


def test_a_port_used_again_follows_the_later_call(read):
    first = b.invite(b.B, {97: "G729"}) + b.on_wire(b.call(SPEECH, kind=97))
    second = b.invite(b.B, {97: "iLBC"}, call_id="two\x1b[2J") + b.on_wire(
        b.call([b"iLBC" * 9] * 60, 1, kind=97, ssrc=2)
    )
    one, two = read(b.pcap(first + second))
    assert (one.codec, two.codec, two.frames) == ("g729", "ilbc", None)
    assert one.call.endswith("one@example.com")
    assert two.call.endswith("two?[2J")


@pytest.mark.parametrize("tag_bytes", [0, 4, 10])
@pytest.mark.parametrize("count", [12, 400])
def test_srtp_without_sdp_is_not_read(tag_bytes, count, read):
    random = np.random.default_rng(1)
    ciphertext = [random.bytes(10) for _ in range(count)]
    (track,) = read(b.pcap(b.on_wire(b.call(ciphertext, tag=random.bytes(tag_bytes)))))
    assert track.frames is None
    assert track.is_encrypted == ("encrypted" in track.reason) == (tag_bytes > 0)  # noise alone is no SRTP


def test_srtp_too_short_for_parity_is_known_by_its_sdp_or_its_tag(read):
    announced = b.invite(b.B, {18: "G729"}, "RTP/SAVP") + WIRE[:2]
    for packets in (announced, b.on_wire(b.call(SPEECH[:4], tag=SPEECH[9]))):
        assert "encrypted" in read(b.pcap(packets))[0].reason


def test_a_call_that_turns_to_encryption_keeps_only_its_clear_part(read):
    random, clear = np.random.default_rng(2), b.frames(400)
    (track,) = read(b.pcap(b.on_wire(b.call(clear + [random.bytes(10) for _ in range(200)]))))
    assert 370 <= len(speech_of(track)) <= 400
    assert speech_of(track) == clear[: len(speech_of(track))]
    assert "frames that are damaged or not G.729" in track.notes[0]


@pytest.mark.parametrize("container", [b.pcap, b.pcapng])
def test_a_cut_off_capture_gives_what_it_holds(container, read):
    (track,) = read(container(WIRE)[:-30])
    assert speech_of(track) == SPEECH[:-2]
    assert track.notes == ("the capture is cut off in the middle of a packet",)


def test_cut_off_gzip_gives_what_it_holds(read):
    (track,) = read(gzip.compress(b.pcap(WIRE))[:-300])
    assert len(speech_of(track)) > 80
    assert speech_of(track) == SPEECH[: len(speech_of(track))]
    assert "the gzip data is cut off" in track.notes


def test_damage_is_raised_after_the_streams_before_it(read):
    read.path.write_bytes(b.pcap(WIRE) + b"\xff" * 40)
    tracks = read_streams(read.path)
    assert speech_of(next(tracks)) == SPEECH
    with pytest.raises(StegvoxError, match=f"damaged at byte {len(b.pcap(WIRE))}"):
        next(tracks)


def test_short_snap_lengths_are_reported(read):
    (track,) = read(b.pcap(WIRE, snap=68))
    assert (track.codec, track.frames) == ("g729", None)
    assert "snap length" in track.reason
    for snap in (40, 48):
        with pytest.raises(StegvoxError, match=r"60 packets are cut short by the capture's snap length"):
            read(b.pcap(WIRE, snap=snap))
    longer = b.on_wire(b.call(SPEECH[20:26], 6, sequence=110, timestamp=9600, start=0.2))
    rest = b.on_wire(b.call(SPEECH[26:], sequence=111, timestamp=10_080, start=0.26))
    (track,) = read(b.pcap(WIRE[:10] + longer + rest, snap=80))
    assert speech_of(track) == SPEECH[:20] + SPEECH[26:]
    assert (track.frames.kinds[20], track.lost_packets) == (Kind.LOST, 0)
    assert "snap length" in track.notes[0]


def test_an_unknown_link_type_is_not_taken_for_an_empty_capture(read):
    with pytest.raises(StegvoxError, match="link type 147"):
        read(b.pcap(WIRE, link=147))


def test_a_stream_past_the_limit_is_named_once(read, monkeypatch):
    monkeypatch.setattr(captures, "WHOLE_STREAMS", replace(captures.WHOLE_STREAMS, part_bytes=2000))
    (track,) = read(b.pcap(WIRE))
    assert "longer than" in track.reason


def test_choosing_one_stream(read):
    back = b.on_wire(b.call(SPEECH[:50], ssrc=0), b.B, b.A)
    read(b.pcap(WIRE + b.on_wire(b.call([b"\xff" * 80] * 50, kind=0, ssrc=5)) + back))
    assert (
        read_stream(read.path, ssrc=0).speech_frames == read_stream(read.path, number=2).speech_frames == 50
    )
    with pytest.raises(StegvoxError, match=r"2 G.729 streams.*stream 1 \(0x00001234.*stream 2 \(0x00000000"):
        read_stream(read.path)
    with pytest.raises(StegvoxError, match=r"no such stream.*PCMU"):
        read_stream(read.path, ssrc=5)
