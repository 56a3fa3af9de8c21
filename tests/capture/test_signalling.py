"""Which call a stream is credited to, and when it ends."""

import numpy as np
import pytest

from stegvox.core import source
from tests.capture import wrappings as w
from tests.streams import builder as b

SPEECH = b.frames(300)
OPUS = "a=rtpmap:97 opus/48000/2\r\n"


@pytest.fixture(params=[700, 4_000_000], ids=["small blocks", "one block"])
def credited(request, sensed, monkeypatch):
    monkeypatch.setattr(source.Source.read, "__defaults__", (request.param,))

    def calls(*parts):
        tracks, calls.census = sensed(
            b.pcap(sorted([packet for part in parts for packet in part], key=lambda one: one[0]))
        )
        tracks.sort(key=lambda track: track.start)
        return [(track.flow.sip and track.flow.sip.call_id, len(track.flow.packets)) for track in tracks]

    return calls


def media(start=0.0, ends=(b.A, b.B), **options):
    return b.on_wire(b.call(SPEECH, start=start, **options), *ends)


def test_a_later_or_an_ended_call_gets_no_credit(credited):
    later = w.signalled((1, w.sip("INVITE", "later", b.B)), (1.1, w.sip(200, "later", b.A, to_tag=True)))
    assert credited(media(), later) == [(None, 150)]
    for ending in (w.sip("BYE", "old", to_tag=True), w.sip(486, "old", to_tag=True)):
        assert credited(w.signalled((0, w.sip("INVITE", "old", b.B)), (0.5, ending)), media(1)) == [
            (None, 150)
        ]
    assert credited(w.signalled((0, w.sip("INVITE", "forgotten", b.B))), media(3600)) == [(None, 150)]


def test_a_call_under_way_is_known_by_its_next_offer(credited):
    assert credited(media(), w.signalled((1, w.sip("INVITE", "going", b.B, to_tag=True)))) == [("going", 150)]


def test_a_challenge_or_a_refused_change_does_not_end_a_call(credited):
    messages = [
        w.sip("INVITE", "c", b.B),
        w.sip(407, "c", to_tag=True),
        w.sip("INVITE", "c", b.B),
        w.sip(200, "c", b.A, to_tag=True),
    ]
    messages += [w.sip("INVITE", "c", b.B, to_tag=True), w.sip(488, "c", to_tag=True)]
    assert credited(w.signalled(*((n / 10, one) for n, one in enumerate(messages))), media(1)) == [("c", 150)]
    assert credited.census.remarks() == [
        "announced by SDP but never seen: audio to 192.0.2.10:20000 (Call-ID c)"
    ]


def test_calls_that_reuse_ports_and_ssrc_at_once_stay_apart(credited):
    parts = []
    for n in range(3):
        parts += [
            w.signalled((3.2 * n, w.sip("INVITE", n, b.B)), (3.2 * n + 3.15, w.sip("BYE", n))),
            media(3.2 * n + 0.1),
        ]
    assert credited(*parts) == [("0", 150), ("1", 150), ("2", 150)]


def test_a_servers_one_port_does_not_mix_its_callers_up(credited):
    callers = [(b.A[0], 20_000 + 2 * n) for n in range(3)]
    offers = [
        (n / 10, one)
        for n, end in enumerate(callers)
        for one in (w.sip("INVITE", n, end), w.sip(200, n, b.B, to_tag=True))
    ]
    streams = [media(1 + n / 10, (end, b.B)) for n, end in enumerate(callers)]
    assert credited(w.signalled(*offers, (1.5, w.sip("BYE", 2))), *streams)[:2] == [("0", 150), ("1", 150)]


def test_media_that_goes_on_after_a_bye_is_still_judged(credited):
    assert credited(w.signalled((0, w.sip("INVITE", "c", b.B)), (0.505, w.sip("BYE", "c"))), media(0.01)) == [
        ("c", 125),
        (None, 25),
    ]


def test_idleness_ends_a_stream_whatever_the_other_clocks_say(credited, sensed):
    assert credited(media(), media(32.9, sequence=250)) == [(None, 300)]
    assert credited(media(), media(33.1, sequence=250)) == [(None, 150)] * 2
    interfaces = [one for pair in zip(media(), media(7200, (b.B, b.A)), strict=True) for one in pair]
    assert [len(track.flow.packets) for track in sensed(b.pcap(interfaces[1:]))[0]] == [150, 149]


@pytest.mark.parametrize("seed", range(4))
def test_sdp_counts_only_when_whole(seed, sensed):
    random, offer = np.random.default_rng(seed), w.sip("INVITE", "c", b.B, "a=x\r\n" * 100 + OPUS)
    call = b.on_wire(b.call([b"\x78" * 30] * 10, 1, kind=97, start=1))
    in_tcp = w.segments(
        [(0, b"\r\n\r\n"), (0, w.sip("OPTIONS", "o") + offer)], random, (b.A[0], 5060), (b.B[0], 5060)
    )
    for pieces in (in_tcp, w.fragments([(0, b.udp(offer, (b.A[0], 5060), (b.B[0], 5060)))], random)):
        assert sensed(b.pcap(w.framed(pieces) + call))[0][0].codec == "opus"
        (track,), census = sensed(b.pcap(w.framed([one for one in pieces if one[1] != pieces[-1][1]]) + call))
        assert (track.codec, track.call, census.unread.total() > 0) == ("unknown", None, True)
    (track,), _ = sensed(b.pcap(w.signalled((0, offer)) + call, snap=400))
    assert (track.codec, track.call) == ("unknown", None)
