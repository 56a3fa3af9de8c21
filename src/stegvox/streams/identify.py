"""From a flow to its `Track`. Each payload ends up in frames, explained, or counted as unexamined."""

from collections import Counter
from dataclasses import replace

import numpy as np

from stegvox.capture.census import CUT_SHORT
from stegvox.capture.flow import Flow
from stegvox.capture.octets import Table
from stegvox.capture.rtp import counts_like_rtp
from stegvox.capture.services import is_known_service
from stegvox.core.frames import Mask
from stegvox.streams import ordering, recognition, redundancy
from stegvox.streams.codecs import BY_ENCODING
from stegvox.streams.recognition import COMFORT_NOISE, EVENT_BYTES, EVENTS, UNKNOWN
from stegvox.streams.redundancy import FEC
from stegvox.streams.timeline import Breaks, lay_out
from stegvox.streams.track import Track

_MAX_NOISE_BYTES = 1 + 16  # a level and reflection coefficients (RFC 3389)
_SIDE_CHANNELS = {EVENTS: "DTMF events", "tone": "tones", COMFORT_NOISE: "comfort noise", FEC: "FEC"}
_MISSHAPEN = "packets that are not whole frames"
_USUAL_PACKET_SECONDS = 0.02


def identify(file: str, flow: Flow) -> Track | None:
    """None if its packets only resemble RTP."""
    payloads = ordering.put_in_order(redundancy.payloads_of(flow), flow.octets)
    codecs = recognition.name_types(flow, payloads)
    if not _is_stream(flow, payloads, codecs):
        return None
    track = Track(
        file,
        flow.rtp,
        flow=flow,
        payloads=payloads,
        codecs=codecs,
        lost_packets=ordering.count_lost(payloads),
    )
    voices = list(dict.fromkeys(name for name in codecs.values() if name not in _SIDE_CHANNELS))
    if not voices:
        name = next(iter(codecs.values()))
        return replace(track, codec=name, reason=f"it holds only {_SIDE_CHANNELS[name]}")
    voice = _select(payloads, _named(payloads, codecs, voices[:1]))
    if reason := recognition.encryption(flow, voice, voices[0]):
        return replace(track, codec=voices[0], reason=reason, is_encrypted=True, voice=voice)

    left_out, passages = _odd_side_packets(flow, payloads, codecs), []
    for part in ordering.side_by_side(payloads):
        for name in voices:
            if (is_own := _named(part, codecs, [name])).any():
                passages += _passages(replace(track, codec=name), part, is_own, voices, left_out)
    began = min(passage.voice["time"][0] for passage in passages)
    passages = [replace(one, offset=round(float(one.voice["time"][0] - began), 2)) for one in passages]
    main, *others = sorted(
        passages, key=lambda passage: (passage.frames is None, -len(passage.voice), passage.is_echo)
    )
    notes = [
        *_remarks(flow, payloads, codecs),
        *(note for passage in passages for note in passage.notes),
        *(f"left out: {count} {what}" for what, count in left_out.items() if count and main.frames),
    ]
    seconds = sum(one.unexamined_seconds for one in passages) + left_out.total() * _packet_seconds(main)
    return replace(main, others=tuple(others), notes=tuple(notes), unexamined_seconds=seconds)


def _is_stream(flow: Flow, payloads: Table, codecs: dict[int, str]) -> bool:
    if flow.part.place or counts_like_rtp(flow.packets, strictly=is_known_service(flow.channel)):
        return True
    kind, name = next(iter(codecs.items()))
    is_announced = kind in flow.formats and bool(flow.media) and not flow.packets["malformed"].all()
    if is_announced or name not in BY_ENCODING:
        return is_announced
    codec, whole = BY_ENCODING[name], recognition.as_payloads(flow, payloads[~payloads["cut"]][:1000])
    if len(flow.packets) == 1:  # the only packet of its capture
        frames = codec.split(whole, "").packed
        return codec.is_self_evident and len(frames) > 0 and not codec.foreign(frames).any()
    return codec.recognise(whole) is not None


def _named(payloads: Table, codecs: dict[int, str], names: list[str]) -> Mask:
    is_wanted = np.zeros(128, bool)
    is_wanted[[kind for kind, name in codecs.items() if name in names]] = True
    return np.asarray(is_wanted[payloads["type"]])


def _select(payloads: Table, chosen: Mask) -> Table:
    return payloads if chosen.all() else payloads.take(np.flatnonzero(chosen))


def _passages(
    track: Track, part: Table, is_own: Mask, voices: list[str], left_out: Counter[str]
) -> list[Track]:
    """The payloads of one codec, with the frames of each mode.

    `left_out` counts the packets that give none.
    """
    name, flow = track.codec, track.flow
    assert flow is not None
    track = replace(track, voice=_select(part, is_own))
    if (codec := BY_ENCODING.get(name)) is None:
        kind = track.voice["type"][0]
        left_out[f"packets of another codec ({name}, payload type {kind})"] += len(track.voice)
        unnamed = f"payload type {kind}, which no SDP in the capture names"
        return [replace(track, reason=f"another codec: {unnamed if name == UNKNOWN else name.upper()}")]

    cut, malformed = is_own & part["cut"], is_own & flow.packets["malformed"][part["packet"]]
    usable = is_own & ~cut & (part["size"] > 0)
    left_out[f"packets {CUT_SHORT}"] += int(cut.sum())
    left_out[_MISSHAPEN] += int(malformed.sum())
    if not len(chosen := np.flatnonzero(usable)):
        return [replace(track, reason=f"its packets are {CUT_SHORT if cut.any() else 'empty'}")]
    is_break = np.r_[False, np.diff(part["take"]) != 0] | _named(part, track.codecs, voices) & ~is_own
    events = part["lost"] + (cut | malformed), is_break
    breaks, voice = Breaks(*(np.diff(np.cumsum(some)[chosen]) > 0 for some in events)), _select(part, usable)
    laid = lay_out(codec, name, flow, voice, breaks, 0)
    if laid.foreign_frames and (surplus := int(recognition.surplus_bytes(voice, name) or 0)) > 0:
        laid = min(
            laid, lay_out(codec, name, flow, voice, breaks, surplus), key=lambda one: one.foreign_frames
        )
    left_out[_MISSHAPEN] += int(laid.is_empty.sum())
    per_second, frames = codec.schemas[0].frames_per_second, sum(one.speech_frames for one in laid.streams)
    track = replace(track, unexamined_seconds=laid.foreign_frames / per_second)
    if not laid.streams or frames < min(laid.foreign_frames, per_second):
        return [replace(track, reason=f"its payloads are not {codec.title} frames")]
    faults = {
        f"frames that are damaged or not {codec.title}": laid.foreign_frames,
        "bytes after the frames": laid.spare_bytes,
    }
    notes = tuple(f"left out: {count} {what}" for what, count in faults.items() if count)
    first, *others = (
        replace(
            track, frames=stream, frame_places=None if laid.places is None else laid.places[stream.is_speech]
        )
        for stream in laid.streams
    )
    return [
        replace(first, notes=notes),
        *(replace(one, is_echo=True, unexamined_seconds=0) for one in others),
    ]


def _odd_side_packets(flow: Flow, payloads: Table, codecs: dict[int, str]) -> Counter[str]:
    """Count the packets beside the voice that are not what their type says."""
    odd = Counter[str]()
    for name in _SIDE_CHANNELS.keys() & codecs.values():
        own = payloads[_named(payloads, codecs, [name])]
        if name == FEC:
            is_odd = own["cut"].copy()
            is_odd[~is_odd] = redundancy.fec_mismatches(flow, own[~is_odd]) if not is_odd.all() else False
        elif name == COMFORT_NOISE:
            is_odd = own["size"] > _MAX_NOISE_BYTES
        else:
            is_odd = (own["size"] > EVENT_BYTES * (1 if name == EVENTS else 3)) | (own["size"] % 2 > 0)
        odd[f"packets that are not well-formed {_SIDE_CHANNELS[name]}"] = int(is_odd.sum())
    return Counter(dict(sorted(odd.items())))


def _remarks(flow: Flow, payloads: Table, codecs: dict[int, str]) -> list[str]:
    remarks = [
        f"payload type {kind} is labelled {flow.formats[kind].name} but holds {name}"
        for kind, name in codecs.items()
        if kind in flow.formats and flow.formats[kind].name != name
    ]
    if np.diff(flow.packets["ssrc"]).any():
        remarks.append(f"joined from {len(np.unique(flow.packets['ssrc']))} short-lived SSRCs")
    elif takes := int(payloads["take"][-1]):
        remarks.append(f"its sequence numbers run in {takes + 1} separate takes")
    return remarks


def _packet_seconds(track: Track) -> float:
    if track.frames is None:
        return _USUAL_PACKET_SECONDS
    return max(track.frames.speech_frames / len(track.voice), 1) / track.frames.schema.frames_per_second
