"""Deciding what a stream carries, and building its `Track`."""

from dataclasses import replace

import numpy as np

from stegvox.core.frames import Mask
from stegvox.g729.frames import FRAMES_PER_SECOND
from stegvox.streams import payload
from stegvox.streams.capture import timeline
from stegvox.streams.capture.rtp import FIRST_DYNAMIC_TYPE, Batch, Table, ends_with_sid
from stegvox.streams.capture.sdp import Description
from stegvox.streams.track import G729_PAYLOAD_TYPE, Track

# RFC 3551, tables 4 and 5
_STATIC_CODECS = {
    **{0: "pcmu", 3: "gsm", 4: "g723", 5: "dvi4", 6: "dvi4", 7: "lpc", 8: "pcma", 9: "g722", 10: "l16"},
    **{11: "l16", 12: "qcelp", 13: "cn", 14: "mpa", 15: "g728", 16: "dvi4", 17: "dvi4", 25: "celb"},
    **{26: "jpeg", 28: "nv", 31: "h261", 32: "mpv", 33: "mp2t", 34: "h263", G729_PAYLOAD_TYPE: "g729"},
}
_NOT_VOICE = ("telephone-event", "tone", "cn")
_EVENT_BYTES = 4  # RFC 4733
_PACKETS_TO_INFER_FROM = 1000
_ENCRYPTED = "encrypted (SRTP) or not G.729"


def identify(track: Track, batch: Batch, description: Description) -> tuple[Track, timeline.Rows | None]:
    """Complete `track` from its stream's packets, in the order of arrival. Its frames are returned apart."""
    batch, lost, restarted, conflicts = timeline.put_in_order(batch)
    headers = batch.headers
    track = replace(track, lost_packets=int(lost.sum()), call=description.call)
    packets_of_type = np.bincount(headers["type"], minlength=128)
    types = sorted(np.flatnonzero(packets_of_type).tolist(), key=lambda kind: -packets_of_type[kind])
    names = _STATIC_CODECS | dict(description.codecs)
    codecs = {kind: names.get(kind) or _infer_codec(batch, kind) for kind in types}
    others = [kind for kind in types if codecs[kind] not in ("g729", *_NOT_VOICE)]
    is_g729 = np.isin(headers["type"], [kind for kind in types if codecs[kind] == "g729"])
    if not is_g729.any():
        kind = (others or types)[0]
        unnamed = f"payload type {kind}, which no SDP in the capture names"
        what = unnamed if codecs[kind] == "unknown" else codecs[kind].upper()
        return replace(track, codec=codecs[kind], reason=f"another codec: {what}"), None

    usable = is_g729 & (headers["frames"] > 0)
    cut = is_g729 & headers["cut"]
    misshapen = is_g729 & ~usable & ~cut & (headers["size"] > 0)
    chosen = np.flatnonzero(usable)
    voice = batch if usable.all() else batch.take(chosen)
    garbled, reason = _check_parity(voice, description.secure)
    if misshapen.sum() > len(chosen):
        reason = f"{_ENCRYPTED}: its payloads are not whole frames"
    elif not len(chosen):
        reason = (
            "its packets are cut short by the capture's snap length" if cut.any() else "its packets are empty"
        )
    if reason:
        return replace(track, reason=reason), None

    faults = {
        "packets cut short by the capture's snap length": cut.sum(),
        "packets that are not whole frames": misshapen.sum(),
        "packets that repeat another's sequence number with other frames": conflicts,
        "frames that are encrypted or damaged": garbled.sum(),
    }
    for kind in others:
        faults[f"packets of another codec ({codecs[kind]}, payload type {kind})"] = packets_of_type[kind]
    notes = [f"left out: {count} {what}" for what, count in faults.items() if count]
    missing = np.diff(np.cumsum(lost + (cut | misshapen))[chosen]) > 0
    interrupted = np.diff(np.cumsum(restarted | np.isin(headers["type"], others))[chosen]) > 0
    return replace(track, notes=(*track.notes, *notes)), timeline.lay_out(
        voice, missing, interrupted, garbled
    )


def _infer_codec(batch: Batch, payload_type: int) -> str:
    """Name a payload type that no SDP names, from its packets."""
    sample = batch.take(np.flatnonzero(batch.headers["type"] == payload_type)[:_PACKETS_TO_INFER_FROM])
    if payload_type < FIRST_DYNAMIC_TYPE:
        return "unknown"
    if (sample.headers["size"] <= _EVENT_BYTES).all():
        return "telephone-event"
    fits = np.mean(sample.headers["frames"] > 0) > 0.9 and not _overlaps(sample.headers)
    return "g729" if fits and payload.is_surely_g729(sample.frames[_is_speech(sample)]) else "unknown"


def _is_speech(voice: Batch) -> Mask:
    speech = np.ones(len(voice.frames), bool)
    speech[np.cumsum(voice.headers["frames"], dtype=np.int64)[ends_with_sid(voice.headers)] - 1] = False
    return speech


def _overlaps(headers: Table) -> bool:
    """Whether packets hold more frames than they last, as when SRTP's 10-byte tag passes for one."""
    return bool(2 * np.count_nonzero(timeline.extra_frames(headers) < 0) >= len(headers))


def _check_parity(voice: Batch, secure: bool) -> tuple[Mask, str | None]:
    """Return the frames that are not G.729 after all and, if they are most of the stream, the reason."""
    speech = _is_speech(voice)
    failed = payload.fails_parity(voice.frames)[speech]
    garbled = np.zeros(len(speech), bool)
    parity_can_tell = len(failed) >= payload.CONVINCING_FRAMES
    if secure and not parity_can_tell:
        return garbled, "encrypted (SRTP), as its SDP says"
    if not parity_can_tell and _overlaps(voice.headers):
        return garbled, f"{_ENCRYPTED}: its packets are longer than their timestamps allow"
    if not failed.any():
        return garbled, None
    garbled[speech] = payload.in_bursts(failed)
    often, short = failed.mean() > payload.BIT_ERROR_SHARE, len(failed) < FRAMES_PER_SECOND
    if 2 * garbled.sum() > len(failed) or (often and (short or secure or _overlaps(voice.headers))):
        return garbled, f"{_ENCRYPTED}: the pitch parity fails in {failed.mean():.0%} of its frames"
    return garbled, None
