"""The packet methods: a message comes back, tshark reads the capture, and the analysers name the channel."""

import subprocess

import numpy as np
import pytest

from stegvox.core.errors import StegvoxError
from stegvox.embedding.messaging import embed_file, extract
from stegvox.embedding.packets import METHODS
from stegvox.g729.frames import pack
from stegvox.scanning.analysers.packets import PacketAnalyser
from stegvox.scanning.analysers.payload import PayloadAnalyser
from stegvox.scanning.judging import judge_track
from stegvox.streams.reader import read_streams
from tests.streams import builder as b

MESSAGE = b"meet at the north gate"
NAMED = {
    "opus-padding": "padding",
    "surplus-sid": "trailer",
    "rtcp-app": "rtcp",
    "rtcp-report": "rtcp",
    "order": "timing",
}


@pytest.fixture(scope="module")
def covers(prompts, tmp_path_factory):
    """Both directions of a G.729 call of 40 s, and a stream of Opus's framing."""
    folder, random = tmp_path_factory.mktemp("covers"), np.random.default_rng(0)
    frames = [row.tobytes() for row in pack(prompts.fields[:8000])]
    there = [
        (time + 1 + random.exponential(0.001), one) for time, one in b.call(frames[:4000], sequence=65_000)
    ]
    back = b.on_wire(b.call(frames[4000:], start=1, ssrc=7), b.B, b.A)
    (folder / "g729.pcap").write_bytes(b.pcap(sorted(b.invite(b.B, {18: "G729"}) + b.on_wire(there) + back)))
    opus = [
        (1 + at / 50, b.rtp(at, 960 * at, b"\x08\x80" + random.bytes(20 + at % 7), 111)) for at in range(2000)
    ]
    (folder / "opus.pcap").write_bytes(b.pcap(b.invite(b.B, {111: "opus"}) + b.on_wire(opus)))
    return folder


def methods_found(path):
    analysers = [PacketAnalyser(), PayloadAnalyser()]
    return {track.rtp.ssrc: judge_track(track, analysers).method for track in read_streams(path)}


@pytest.fixture(scope="module")
def written(covers):
    for method in METHODS:
        cover = covers / ("opus.pcap" if "opus" in method else "g729.pcap")
        rate = 0.02 if method in ("late", "replace") else None if method in ("padding", "csrc") else 1
        embed_file(
            cover, covers / f"{method}.pcap", key="k", method=method, message=MESSAGE, ssrc=0x1234, rate=rate
        )
    return covers


@pytest.mark.parametrize("method", METHODS)
def test_a_message_comes_back_and_the_channel_is_named(written, method):
    assert extract(written / f"{method}.pcap", key="k", method=method) == MESSAGE
    found = methods_found(written / f"{method}.pcap")
    assert found.pop(0x1234) == NAMED.get(method, method) and not any(found.values())


def test_tshark_reads_every_packet(written, program, tmp_path):
    names = [name for name in METHODS if name != "opus-padding"]
    joined = b"".join(
        (written / f"{name}.pcap").read_bytes()[24 * bool(at) :] for at, name in enumerate(names)
    )
    (tmp_path / "all.pcap").write_bytes(joined)
    shown = "_ws.malformed or rtp.padding.count == 8 or rtp.ext.rfc5285.id == 14 or rtp.cc == 1 or rtcp"
    fields = ["_ws.malformed", "rtp.padding.count", "rtp.ext.rfc5285.id", "rtp.cc", "rtcp.pt"]
    command = [program("tshark"), "-r", tmp_path / "all.pcap", "-Y", shown, "-T", "fields"]
    command += ["-d", "udp.port==30001,rtcp", *(word for field in fields for word in ("-e", field))]
    lines = set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines())
    assert lines == {"\t8\t\t0\t", "\t\t14\t0\t", "\t\t\t1\t", "\t\t\t\t201,202,204", "\t\t\t\t201,202"}


def test_the_speech_and_the_other_direction_stay(written):
    before = {track.rtp.ssrc: track for track in read_streams(written / "g729.pcap")}
    for method in ("padding", "extension", "csrc", "trailer", "timestamp", "marker", "timing", "order"):
        for track in read_streams(written / f"{method}.pcap"):
            assert np.array_equal(track.frames.fields, before[track.rtp.ssrc].frames.fields), method
            assert track.call == before[track.rtp.ssrc].call


def test_the_key_alone_finds_a_mix_after_loss(covers, cli, tmp_path):
    (tmp_path / "message").write_bytes(MESSAGE * 10)
    options = [
        "--method",
        "padding+csrc",
        "--rate",
        "0.2",
        "--message",
        tmp_path / "message",
        "--ssrc",
        "0x1234",
    ]
    cli("embed", covers / "g729.pcap", tmp_path / "out.pcapng", "--key", "k", *options)
    track = next(one for one in read_streams(tmp_path / "out.pcapng") if one.rtp.ssrc == 0x1234)
    kept = [(row / 50, track.flow.packet(row)) for row in range(2000) if row % 10 != 3]
    (tmp_path / "lossy.pcap").write_bytes(b.pcap(b.on_wire(kept)))
    assert extract(tmp_path / "lossy.pcap", key="k") == MESSAGE * 10


def test_unsuitable_covers_are_refused(covers, speech_file, tmp_path):
    for cover, out, method, ssrc, cause in [
        (covers / "g729.pcap", "out.pcap", "padding", None, "holds 2 RTP streams; choose one"),
        (covers / "g729.pcap", "out.pcap", "padding", 9, "no such stream"),
        (covers / "g729.pcap", "out.wav", "padding", 7, "cannot be written as that kind"),
        (covers / "opus.pcap", "out.pcap", "parity", None, "needs plain g729"),
        (covers / "opus.pcap", "out.pcap", "trailer", None, "use opus-padding"),
        (covers / "g729.pcap", "out.pcap", "late+timing", 7, "cannot be mixed"),
        (speech_file, "out.pcap", "marker", None, "is not a capture"),
    ]:
        with pytest.raises(StegvoxError, match=cause):
            embed_file(cover, tmp_path / out, key="k", method=method, rate=0.5, ssrc=ssrc)
    assert not list(tmp_path.iterdir())
