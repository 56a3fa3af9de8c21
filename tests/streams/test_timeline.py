"""Order, loss and timing within one RTP stream."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from stegvox.core.frames import Kind
from stegvox.g729.frames import pack
from stegvox.streams.reader import read_stream
from stegvox.streams.writer import write_stream
from tests.streams import builder as b

SPEECH = b.frames(400)
SID = b"\xb4\x56"


@pytest.fixture
def track_of(read):
    def only_track(packets):
        (track,) = read(b.pcap(b.on_wire(packets)))
        return track

    return only_track


def placed(stream):
    """{position: bytes} of the speech frames, having checked that only neighbours are adjacent."""
    framed = stream.kinds[:-1] <= Kind.SID
    assert (np.diff(stream.positions)[framed] == 1).all()
    assert (np.diff(stream.positions) > 0).all()
    speech = stream.is_speech
    return dict(zip(stream.positions[speech].tolist(), map(bytes, pack(stream.fields[speech])), strict=True))


def gaps(stream):
    rows = np.flatnonzero(stream.kinds > Kind.SID)
    return [(stream.kinds[row], stream.positions[row + 1] - stream.positions[row]) for row in rows]


@pytest.mark.parametrize("per_packet", range(1, 21))
def test_any_packet_time_across_both_wraps(per_packet, track_of):
    track = track_of(b.call(SPEECH, per_packet, sequence=65_530, timestamp=2**32 - 1000, ssrc=0))
    assert (placed(track.frames), track.lost_packets) == (dict(enumerate(SPEECH)), 0)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=100)
@given(seed=st.integers(0, 2**32), loss=st.floats(0, 0.7), copies=st.floats(0, 1), delay=st.floats(0, 0.5))
def test_loss_duplicates_and_reordering(seed, loss, copies, delay, track_of):
    random = np.random.default_rng(seed)
    kept = np.flatnonzero(np.r_[True, random.random(198) >= loss, True])
    packets = b.call(SPEECH, sequence=65_450)
    sent = [*kept, *kept[random.random(len(kept)) < copies]]
    track = track_of(sorted((packets[i][0] + delay * random.random(), packets[i][1]) for i in sent))
    assert placed(track.frames) == {at: SPEECH[at] for i in kept for at in (2 * i, 2 * i + 1)}
    assert (track.lost_packets, track.notes) == (200 - len(kept), ())
    assert {kind for kind, _ in gaps(track.frames)} <= {Kind.LOST}


def test_a_very_late_packet_and_a_capture_joined_to_itself(track_of):
    packets = b.call(SPEECH)
    late = [*packets[:5], *packets[6:], (4.1, packets[5][1])]
    for case in (late, packets + packets, packets[150:] + packets[:150]):
        track = track_of(case)
        assert (placed(track.frames), track.lost_packets) == (dict(enumerate(SPEECH)), 0)


# The first second is packets 100 to 149, with timestamps from 8000 to 16000.
@pytest.mark.parametrize(
    ("sequence", "timestamp", "start", "gap", "lost"),
    [
        pytest.param(150, 16_000 + 8000 * 7200, 7201, (Kind.NOT_SENT, 720_000), 0, id="hold"),
        pytest.param(150, 16_000, 31, (Kind.NOT_SENT, 3000), 0, id="hold with frozen timestamps"),
        pytest.param(150, 2**30, 1, (Kind.NOT_SENT, 1), 0, id="timestamps jump"),
        pytest.param(150, 0, 1, (Kind.NOT_SENT, 1), 0, id="timestamps run backwards"),
        pytest.param(150, 2**31 + 99, 6, (Kind.NOT_SENT, 500), 0, id="new timestamps after a hold"),
        pytest.param(30_000, 16_000, 1, (Kind.NOT_SENT, 1), 0, id="sequence jumps"),
        pytest.param(60_000, 777_777_777, 3, (Kind.NOT_SENT, 200), 0, id="both start anew"),
        pytest.param(100, 16_000, 1, (Kind.NOT_SENT, 1), 0, id="sequence counts again"),
        pytest.param(90, 16_000, 1, (Kind.NOT_SENT, 1), 0, id="sequence counts again from lower"),
        pytest.param(5150, 816_000, 101, (Kind.LOST, 10_000), 5000, id="long outage"),
    ],
)
def test_a_break_in_the_stream(sequence, timestamp, start, gap, lost, track_of):
    rest = b.call(SPEECH[100:], sequence=sequence, timestamp=timestamp, start=start)
    track = track_of(b.call(SPEECH[:100]) + rest)
    assert list(placed(track.frames).values()) == SPEECH
    assert (gaps(track.frames), track.lost_packets) == ([gap], lost)


def test_two_takes_with_the_same_numbers_are_both_kept_and_not_spliced(track_of):
    other = [frame[:8] + b"\1\2" for frame in SPEECH[:60]]  # they differ only in their last bytes
    for first, second in ((other, SPEECH), (SPEECH, other)):
        track = track_of(b.call(first, 1) + b.call(second, 1, start=5))
        assert list(placed(track.frames).values()) == first + second
        assert (len(gaps(track.frames)), track.lost_packets) == (1, 0)


def test_two_senders_at_once_are_two_passages(track_of):
    other = b.frames(200, 1)
    for numbers in ({}, {"sequence": 30_000, "timestamp": 5}):
        track = track_of(sorted(b.call(SPEECH) + b.call(other, start=0.001, **numbers)))
        assert [placed(one.frames) for one in track.passages] == [
            dict(enumerate(SPEECH)),
            dict(enumerate(other)),
        ]
        assert (track.seconds, track.frame_count) == (4, 600)


@pytest.mark.parametrize("step", [0, 80, 320])
def test_a_sender_with_a_wrong_clock_is_not_cut_to_pieces(step, track_of):
    packets = [(at / 50, b.rtp(at, at * step, b"".join(SPEECH[2 * at : 2 * at + 2]))) for at in range(200)]
    assert placed(track_of(packets).frames) == dict(enumerate(SPEECH))


def test_silence_descriptors_events_and_comfort_noise(track_of):
    sent = [
        (0, SPEECH[0] + SPEECH[1], 18),
        (2, SPEECH[2] + SID, 18),
        (10, SID, 18),
        (20, SPEECH[3] + SPEECH[4], 18),
        (22, b"\x05\x0a\x00\xa0", 101),
        (22, b"\x05\x8a\x01\x40", 101),
        (26, SPEECH[5], 18),
        (27, b"\x40", 13),
        (40, SPEECH[6], 18),
        (41, b"\x05\x0a\x00\xa0", 101),
        (41, b"", 18),
        (41, SPEECH[7], 18),
    ]
    track = track_of([(at / 100, b.rtp(index, 80 * at, *rest)) for index, (at, *rest) in enumerate(sent)])
    stream = track.frames
    assert placed(stream) == dict(zip([0, 1, 2, 20, 21, 26, 40, 41], SPEECH, strict=False))
    assert stream.positions[stream.kinds == Kind.SID].tolist() == [3, 10]
    assert stream.fields[3].tolist() == [1, 0b01101, 0b0001, 0b01011] + [0] * 11
    assert gaps(stream) == [(Kind.NOT_SENT, length) for length in (6, 9, 4, 13)]
    assert (track.lost_packets, track.notes) == (0, ())


def test_a_change_of_codec_is_a_gap_and_another_passage(track_of):
    pcmu = b.call([b"\xff" * 80] * 20, sequence=150, timestamp=16_000, start=1, kind=0)
    rest = b.call(SPEECH[100:], sequence=160, timestamp=17_600, start=1.2)
    track = track_of(b.call(SPEECH[:100]) + pcmu + rest)
    assert gaps(track.frames) == [(Kind.NOT_SENT, 20)]
    assert [(one.codec, one.offset, one.frames.seconds) for one in track.others] == [("pcmu", 1, 0.2)]
    track = track_of(
        b.call(SPEECH[:100]) + [(time, packet[:1] + b"\x09" + packet[2:]) for time, packet in pcmu] + rest
    )
    assert track.notes == ("left out: 10 packets of another codec (g722, payload type 9)",)
    assert track.unexamined_seconds == pytest.approx(0.2)


def test_real_silence_descriptors_survive_a_written_capture(test_data, tshark, tmp_path):
    stream = read_stream(test_data / "g729/vectors/annexB/tstseq1a.bit")
    write_stream(stream, tmp_path / "out.pcap")
    again = read_stream(tmp_path / "out.pcap")
    before, after = stream.kinds <= Kind.SID, again.kinds <= Kind.SID
    for name in ("fields", "kinds", "positions"):
        assert np.array_equal(getattr(stream, name)[before], getattr(again, name)[after])
    fields = ("ip.checksum.status", "rtp.p_type", "rtp.payload")
    rows = tshark(tmp_path / "out.pcap", *fields, options=["-o", "ip.check_checksum:TRUE"])
    assert {(checksum, kind) for checksum, kind, _ in rows} == {("1", "18")}
    sizes = np.array([len(payload) // 2 for *_, payload in rows])
    assert ((sizes // 10).sum(), np.count_nonzero(sizes % 10 == 2)) == (485, 85)


def test_loss_survives_a_written_capture(test_data, tmp_path):
    stream = read_stream(test_data / "captures/rtpproxy-lost.a.pcap")
    write_stream(stream, tmp_path / "out", format="pcap")
    again = read_stream(tmp_path / "out")
    assert (placed(again), gaps(again)) == (placed(stream), gaps(stream))
