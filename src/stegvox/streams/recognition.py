"""What each payload type of a flow really carries, and whether it is encrypted. Content overrules labels."""

import numpy as np

from stegvox.capture.flow import Flow
from stegvox.capture.octets import Table
from stegvox.capture.rtp import FIRST_DYNAMIC_TYPE, PADDED, sequence_steps, timestamp_steps
from stegvox.core.codec import Payloads
from stegvox.streams import opus
from stegvox.streams.codecs import BY_ENCODING, CODECS
from stegvox.streams.redundancy import FEC, fec_mismatches

UNKNOWN, EVENTS, COMFORT_NOISE = "unknown", "telephone-event", "cn"
EVENT_BYTES = 4  # RFC 4733
TAG_BYTES = (4, 10, 16)  # of SRTP (RFC 3711, RFC 7714)
# Of the codecs with a fixed rate, for each tick of the RTP clock.
BYTES_PER_TICK = {
    **{"pcmu": 1, "pcma": 1, "g722": 1, "g729": 1 / 8, "gsm": 33 / 160, "g728": 1 / 4},
    **{f"{packing}g726-{rate}": rate / 64 for rate in (16, 24, 32, 40) for packing in ("", "aal2-")},
}
_MAX_TAG_BYTES = 32  # with a key's index and padding
_SAMPLE_PACKETS, _LEAST_PACKETS = 100, 16
_LEAST_KINDS = 8
_SRTCP_INDEX_PLACES = (4, 8, 14, 20)  # from the end, with each size of tag


def name_types(flow: Flow, payloads: Table) -> dict[int, str]:
    """By payload type, the most common first."""
    counts = np.bincount(payloads["type"])
    kinds = sorted(np.flatnonzero(counts).tolist(), key=lambda kind: -counts[kind])
    names = {
        kind: _name(flow, kind, _of_types(payloads, [kind]) if len(kinds) > 1 else payloads) for kind in kinds
    }
    # A sender may deal its frames out between so many types that none has enough to tell.
    if len(kinds) > 1 and (unnamed := [kind for kind in kinds if names[kind] == UNKNOWN]):
        for codec in CODECS.values():
            if codec.is_self_evident and (
                name := codec.recognise(as_payloads(flow, _sample(_of_types(payloads, unnamed))))
            ):
                names |= dict.fromkeys(unnamed, name)
    return names


def _name(flow: Flow, kind: int, payloads: Table) -> str:
    label, sample = flow.formats[kind].name if kind in flow.formats else UNKNOWN, _sample(payloads)
    for codec in CODECS.values():
        if label in BY_ENCODING and (label in codec.payload_types or not codec.is_self_evident):
            continue
        may_overrule = codec.is_self_evident or (
            (kind >= FIRST_DYNAMIC_TYPE or label == UNKNOWN)
            and label not in BYTES_PER_TICK
            and label not in ("l8", "l16")
            and (not codec.is_divisible or surplus_bytes(payloads, next(iter(codec.payload_types))) == 0)
        )
        if may_overrule and (name := codec.recognise(as_payloads(flow, sample))):
            if label != UNKNOWN and codec.is_self_evident and _start_alike(flow, sample):
                continue
            return name
    if "g726" in label:  # its rate shows, although its packing does not
        rates = (f"{label.partition('g726')[0]}g726-{rate}" for rate in (16, 24, 32, 40))
        return next((name for name in rates if surplus_bytes(payloads, name) == 0), label)
    if label != UNKNOWN or not len(sample):
        return label
    if (sample["size"] == EVENT_BYTES).all():
        return EVENTS
    if len(sample) < _LEAST_PACKETS:
        return UNKNOWN
    if opus.resembles(flow.octets, payloads[: 2 * _SAMPLE_PACKETS]):
        return "opus"
    return FEC if len(payloads) < len(flow.packets) and fec_mismatches(flow, sample).mean() < 0.1 else UNKNOWN


def _start_alike(flow: Flow, sample: Table) -> bool:
    """Another codec's header, or its frames of a steady tone, may pass a parity check every time."""
    return len(np.unique(flow.octets.number(sample["start"] + 2))) < _LEAST_KINDS


def _of_types(payloads: Table, kinds: list[int]) -> Table:
    return payloads[np.isin(payloads["type"], kinds)]


def _sample(payloads: Table) -> Table:
    """Whole payloads from all along the stream."""
    rows = np.flatnonzero(~payloads["cut"] & (payloads["size"] > 0))
    return payloads.take(rows[:: max(len(rows) // _SAMPLE_PACKETS, 1)])


def as_payloads(flow: Flow, payloads: Table) -> Payloads:
    return Payloads(flow.octets.content, payloads["start"], payloads["size"].astype(np.int64))


def surplus_bytes(payloads: Table, name: str) -> float | None:
    """How much longer most payloads are than their timestamps allow. None where that cannot be told."""
    follows = sequence_steps(payloads) == 1
    if name not in BYTES_PER_TICK or not follows.any():
        return None
    surplus = (payloads["size"][:-1] - BYTES_PER_TICK[name] * timestamp_steps(payloads))[follows]
    return float(np.median(surplus))


def encryption(flow: Flow, voice: Table, name: str) -> str | None:
    """Why it is taken for SRTP: its signalling or shape says so, and its content does not object."""
    later = voice[len(voice) // 2 :] if len(voice) > 2 * _SAMPLE_PACKETS else voice  # ZRTP starts plain
    if any(media.secure for media in flow.media):
        reason = "as its SDP says"
    elif any(media.offers_keys for media in flow.media) and _tag_bytes(flow, later, name) != 0:
        reason = "as its SDP offers"
    elif flow.has_handshake and _tag_bytes(flow, later, name) != 0:
        reason = "as its key agreement shows"
    elif _has_srtcp(flow) and (not flow.media or _tag_bytes(flow, later, name) in TAG_BYTES):
        reason = "as its RTCP shows"
    elif not flow.media and min(TAG_BYTES) - 1 <= (_tag_bytes(flow, later, name) or 0) <= _MAX_TAG_BYTES:
        reason = "as its authentication tags show"
    else:
        return None
    sample = _sample(later)
    if name in BY_ENCODING and BY_ENCODING[name].recognise(as_payloads(flow, sample)):
        return None
    return f"encrypted (SRTP), {reason}" if _may_be_ciphertext(flow, sample) else None


def _tag_bytes(flow: Flow, voice: Table, name: str) -> float | None:
    """The surplus of a sample of payloads, with any padding whose count lies under the encryption."""
    sample = voice[: 4 * _SAMPLE_PACKETS].copy()
    packets = flow.packets.take(sample["packet"])
    if packets["padding"].any() and not has_true_padding(flow, is_opaque=True):
        sample["size"] = packets["length"] - packets["header"]
    return surplus_bytes(sample, name)


def has_true_padding(flow: Flow, *, is_opaque: bool) -> bool:
    """Whether the last byte of the padded packets counts their padding.

    Under SRTP it is the tag's, and a few senders set the flag for no reason.
    """
    packets = flow.packets[(flow.packets["flags"] & PADDED > 0) & ~flow.packets["cut"]]
    counts, room = packets["padding"], packets["length"].astype(np.int64) - packets["header"]
    if not len(packets) or ((counts == 0) | (counts > room)).mean() > 0.02:
        return False
    if not is_opaque:
        return True
    is_alike = max(np.bincount(sizes).max() for sizes in (counts, packets["size"])) > len(packets) / 2
    return bool(
        (is_alike and len(packets) >= 5 - (np.ptp(counts) == 0))
        or (counts.max() < 128 and len(packets) >= _LEAST_PACKETS)
    )


def _has_srtcp(flow: Flow) -> bool:
    """Each SRTCP packet has a flag and a small index before its tag (RFC 3711, 3.4)."""
    ends = flow.control_starts + flow.control["length"]
    return len(ends) > 0 and any(
        (flow.octets.number(np.maximum(ends - place, 0), 4) >> 16 == 0x8000).all()
        for place in _SRTCP_INDEX_PLACES
    )


def _may_be_ciphertext(flow: Flow, sample: Table) -> bool:
    """Neither the first bytes nor all bytes have favourites.

    Ciphertext fails this once in a million times.
    """
    if (
        len(sample) >= _LEAST_PACKETS
        and np.bincount(flow.octets.number(sample["start"])).max() > 4 + len(sample) / 8
    ):
        return False
    before_tags = np.maximum(sample["size"] - max(TAG_BYTES), 1)
    counts = np.bincount(flow.octets.join(sample["start"], before_tags), minlength=256)
    return bool(counts.sum() < 256 or np.square(counts - counts.mean()).sum() / counts.mean() < 400)
