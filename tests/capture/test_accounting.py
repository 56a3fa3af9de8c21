"""Whatever wraps, loses, repeats or restarts a call, every packet is examined, explained or reported."""

import bz2
import gzip
import json
import lzma
import struct
import subprocess
from collections import Counter

import lz4.frame
import numpy as np
import pytest
from backports import zstd
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import stegvox
from stegvox.capture import table
from stegvox.core import source
from tests.capture import wrappings as w
from tests.streams import builder as b

SPEECH = b.frames(120)
WIRE = b.on_wire(b.call(SPEECH))
MIXES = {
    "seed": st.integers(0, 2**32),
    "inner": st.sampled_from(list(w.INNER)),
    "outer": st.lists(st.sampled_from(list(w.OUTER)), max_size=3),
    "block": st.sampled_from([3001, 4_000_000]),
}
reuses_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40)


def wrapped(call, inner, outer, random):
    packets = w.INNER[inner](call, random)
    for name in outer:
        packets = w.OUTER[name](packets, random)
    return w.framed(packets)


@reuses_fixtures
@given(**MIXES, loss=st.floats(0, 0.4), copies=st.floats(0, 0.5), takes=st.integers(1, 3))
def test_every_frame_that_was_sent_is_found(
    seed, inner, outer, block, loss, copies, takes, sensed, frames_in, monkeypatch
):
    monkeypatch.setattr(source.Source.read, "__defaults__", (block,))
    random, call, sent = np.random.default_rng(seed), [], []
    for take in range(takes):
        for time, packet in b.call(b.frames(80, take), start=take):
            if random.random() >= loss:
                call += [(time, packet)] * (1 + (random.random() < copies))
                sent += [packet[12:22], packet[22:]]
    packets = wrapped(call, inner, outer, random)
    (track,), census = sensed(b.pcap(packets))
    assert Counter(frames_in(track)) == Counter(sent)
    assert (len(track.flow.packets), census.packets, census.unread.total()) == (len(call), len(packets), 0)


@reuses_fixtures
@given(**MIXES, harm=st.floats(0.02, 0.4), snap=st.sampled_from([70, 130, 65_535]))
def test_the_count_adds_up_when_the_capture_itself_is_damaged(
    seed, inner, outer, block, harm, snap, sensed, monkeypatch
):
    monkeypatch.setattr(source.Source.read, "__defaults__", (block,))
    random, packets = np.random.default_rng(seed), []
    for time, packet in wrapped(b.call(SPEECH), inner, outer, random):
        changed = bytearray(packet)
        if random.random() < harm:
            changed[random.integers(12, len(packet))] = random.integers(256)
        packets += [(time, bytes(changed))] * random.choice(3, p=[harm, 1 - 2 * harm, harm])
    assert sensed(b.pcap(packets, snap=snap))[1].packets == len(packets)


def test_tshark_agrees_that_the_wrappings_are_what_they_claim(program, tmp_path):
    random, names = np.random.default_rng(0), [name for name in w.OUTER if name != "esp"]
    calls = [wrapped(b.call(SPEECH[:8], ssrc=ssrc), "udp", [name], random) for ssrc, name in enumerate(names)]
    (tmp_path / "all.pcap").write_bytes(b.pcap([packet for call in calls for packet in call]))
    options = ["-d", "udp.port==30000,rtp", "-d", "udp.port==8472,vxlan", "-T", "fields", "-e", "rtp.ssrc"]
    said = subprocess.run(
        [program("tshark"), "-r", tmp_path / "all.pcap", *options], capture_output=True, text=True
    )
    assert Counter(int(ssrc, 16) for ssrc in said.stdout.split()) == dict.fromkeys(range(len(names)), 4)


@pytest.mark.parametrize(
    "compress", [gzip.compress, bz2.compress, lzma.compress, zstd.compress, lz4.frame.compress]
)
def test_compressions_also_joined_nested_and_damaged(compress, sensed, frames_in, tmp_path):
    content = b.pcap(WIRE)
    for packed in (
        compress(content),
        compress(content[:999]) + compress(content[999:]),
        gzip.compress(compress(content)),
    ):
        assert frames_in(sensed(packed)[0][0]) == SPEECH
    (tmp_path / "bad").write_bytes(compress(content)[:12] + b"\xff" * 500)
    with pytest.raises(stegvox.StegvoxError, match="bad: "):
        list(stegvox.scan(tmp_path / "bad"))


@pytest.mark.parametrize("order", "<>")
def test_nflog(order, sensed, frames_in):
    def log(packet):
        return b"\2\0\0\0" + struct.pack(f"{order}HH5s3xHH", 9, 10, b"voip", 4 + len(packet), 9) + packet

    (track,), _ = sensed(
        b.pcap([(time, log(b.udp(content))) for time, content in b.call(SPEECH)], 239, order)
    )
    assert frames_in(track) == SPEECH


def test_rtpdump(sensed, frames_in):
    records = [
        struct.pack(">HHI", 8 + len(rtp), len(rtp), round(1000 * time)) + rtp for time, rtp in b.call(SPEECH)
    ]
    header = b"#!rtpplay1.0 192.0.2.2/30000\n" + struct.pack(">II4BH2x", b.EPOCH, 0, 192, 0, 2, 1, 4000)
    (track,), _ = sensed(header + b"".join(records))
    assert (frames_in(track), track.start, str(track.rtp)) == (
        SPEECH,
        b.EPOCH,
        "0x00001234 192.0.2.1:4000 > 192.0.2.2:30000",
    )


@pytest.mark.parametrize("announced", [True, False])
def test_redundancy_fills_losses_and_a_differing_copy_is_examined(announced, sensed, frames_in):
    pairs, other = [SPEECH[at] + SPEECH[at + 1] for at in range(0, 120, 2)], b.frames(2, 7)
    copies = [b"".join(other) if index == 40 else pair for index, pair in enumerate(pairs)]
    header = (1 << 31 | 18 << 24 | 160 << 10 | 20).to_bytes(4) + b"\x12"
    call = [
        (n / 50, b.rtp(n, 160 * n, header + copies[n - 1] + pairs[n], 97)) for n in range(1, 60) if n != 20
    ]
    (track,), _ = sensed(b.pcap(b.invite(b.B, {97: "red"}) * announced + b.on_wire(call)))
    assert sorted(frames_in(track)) == sorted(SPEECH + other)
    assert (track.frames.speech_frames, track.lost_packets) == (120, 0)


@pytest.mark.parametrize("is_honest", [True, False])
def test_fec_is_explained_only_if_it_is_the_sum_of_its_packets(is_honest, sensed, frames_in):
    call = []
    for n in range(30):
        first, second = (b"".join(SPEECH[4 * n + at : 4 * n + at + 2]) for at in (0, 2))
        total = (
            bytes(x ^ y for x, y in zip(first, second, strict=True)) if is_honest else b"twenty hidden bytes!"
        )
        fec = struct.pack(">HHIHHH", 0, 3 * n, 0, 0, 20, 0xC000) + total
        parts = (320 * n, first, 18), (320 * n + 160, second, 18), (320 * n + 160, fec, 100)
        call += [(n / 25 + place / 100, b.rtp(3 * n + place, *part)) for place, part in enumerate(parts)]
    (track,), _ = sensed(b.pcap(b.invite(b.B, {100: "ulpfec"}) + b.on_wire(call)))
    assert (frames_in(track), track.seconds) == (SPEECH, 1.2)
    assert track.unexamined_seconds == pytest.approx(0 if is_honest else 0.6)


@pytest.mark.parametrize("kinds", [[0], [13], [101], [18, 96], list(range(102, 128))])
def test_frames_are_known_by_their_content_on_any_type_and_port(kinds, sensed, frames_in):
    call = [
        (time, packet[:1] + bytes([kinds[n % len(kinds)]]) + packet[2:])
        for n, (time, packet) in enumerate(b.call(SPEECH))
    ]
    (track,), _ = sensed(
        b.pcap(b.invite((b.B[0], 53), {101: "telephone-event"}) + b.on_wire(call, b.A, (b.B[0], 53)))
    )
    assert (track.codec, frames_in(track)) == ("g729", SPEECH)


@pytest.mark.parametrize("packets_each", [1, 7, 20])
def test_short_lived_ssrcs_are_joined_but_simultaneous_ones_are_not(packets_each, sensed, frames_in):
    call = [
        (time, packet[:8] + (n // packets_each).to_bytes(4) + packet[12:])
        for n, (time, packet) in enumerate(b.call(SPEECH))
    ]
    (track,), _ = sensed(b.pcap(b.on_wire(call)))
    assert (frames_in(track), track.frames.is_speech.all()) == (SPEECH, True)
    conference = sorted(
        packet for ssrc in range(15) for packet in b.call(SPEECH, ssrc=ssrc, start=ssrc / 1000)
    )
    assert len(sensed(b.pcap(b.on_wire(conference)))[0]) == 15


def test_what_is_not_understood_is_counted_by_kind(sensed):
    random = np.random.default_rng(0)
    others = [b.udp(random.bytes(40), (b.A[0], 4569)) for _ in range(5)] + [
        b.ip(random.bytes(60), protocol=50)
    ] * 3
    others += [b.udp(bytes(30), (b.A[0], 53))] * 2
    _, census = sensed(
        b.pcap(WIRE + w.framed([(0, packet) for packet in others]) + [(0, b.MACS + b"\x12\x34" + bytes(50))])
    )
    assert census.remarks() == [
        "9 of 71 packets were not read: 5 of UDP port 4569 (IAX2), 3 of IPsec ESP, 1 of EtherType 0x1234"
    ]
    assert (census.in_streams, census.explained["DNS"]) == (60, 2)


def test_a_flood_of_flows_is_bounded_and_reported_and_spares_the_call(sensed, frames_in, monkeypatch):
    monkeypatch.setattr(table, "MAX_OPEN", 50)
    monkeypatch.setattr(source.Source.read, "__defaults__", (20_000,))
    flood = [
        (n / 2000, b.ethernet(b.udp(b.rtp(n * 977, n, bytes(20), ssrc=n), (b.A[0], 30_000 + n))))
        for n in range(2000)
    ]
    (track,), census = sensed(b.pcap(sorted(WIRE + flood)))
    assert frames_in(track) == SPEECH
    assert "a flood of new flows" in census.remarks()[0]


def test_every_real_stream_is_listed_with_its_packets(test_data, sensed):
    for name, facts in json.loads((test_data / "calls/expected.json").read_text()).items():
        tracks, _ = sensed((test_data / "calls" / name).read_bytes())
        found = {
            str(track.rtp): (len(track.flow.packets), track.is_encrypted, bool(track.call))
            for track in tracks
        }
        expected = {
            f"{one['ssrc']} {one['src']} > {one['dst']}": (one["packets"], one["srtp"], one["sdp"])
            for one in facts["streams"]
        }
        assert found == expected, name


def test_the_known_hard_cases(test_data):
    cases = test_data / "cases"
    for path in [*sorted((cases / "hidden-call").iterdir()), *sorted((cases / "unread").iterdir())]:
        censuses = []
        flagged = [
            result for result in stegvox.scan(path, on_census=censuses.append) if result.verdict == "stego"
        ]
        assert len(flagged) == (path.stem != "iax2"), path.name
        assert path.stem != "iax2" or censuses[0].unread == {"of UDP port 4569 (IAX2)": 1500}
        assert path.stem != "fec-1in2" or flagged[0].seconds == 10
        assert not path.stem.startswith(("sdp-future", "sdp-stale")) or flagged[0].sip is None
    assert not list(stegvox.scan(cases / "clean/remote-desktop-is-not-rtp.pcap"))


def test_another_codec_whose_steady_bits_pass_the_parity_keeps_its_name(sensed):
    steady = [frame[:2] + SPEECH[0][2:4] + frame[4:] for frame in SPEECH]
    (track,), _ = sensed(b.pcap(b.invite(b.B, {97: "speex"}) + b.on_wire(b.call(steady, kind=97))))
    assert track.codec == "speex"
