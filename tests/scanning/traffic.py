"""Calls of real speech with their signalling, as a mirror port would show them."""

import itertools

import numpy as np

import stegvox
from stegvox.g729.frames import Stream, pack
from tests.capture import wrappings as w
from tests.streams import builder as b


def speech_frames(prompts, start, seconds, method=None):
    stream = Stream.of_speech(prompts.fields[100 * start : 100 * (start + seconds)])
    stream = stegvox.embed(stream, method=method, rate=1, key="k", seed=0) if method else stream
    return [row.tobytes() for row in pack(stream.fields)]


def two_way_call(prompts, number, start, seconds, *, hides=False, hangs_up=True, caller=None):
    """Its caller's side carries hidden data if it `hides`."""
    ends = (b.A[0], 20_000 + 2 * number), (b.B[0], 30_000 + 2 * number)
    name, caller = f"call-{number}", caller or f"caller-{number}"
    messages = [
        (start, w.sip("INVITE", name, ends[0], caller=caller)),
        (start + 0.1, w.sip(200, name, ends[1], to_tag=True, caller=caller)),
        *[(start + seconds + 0.3, w.sip("BYE", name, to_tag=True, caller=caller))] * hangs_up,
    ]
    there = speech_frames(prompts, 40 * number, seconds, "cnv-substitute" if hides else None)
    back = speech_frames(prompts, 40 * number + 20, seconds)
    media = b.on_wire(b.call(there, start=start + 0.2, ssrc=2 * number + 1), *ends)
    media += b.on_wire(b.call(back, start=start + 0.21, ssrc=2 * number + 2), *ends[::-1])
    report = bytes.fromhex("80c90001") + (2 * number + 1).to_bytes(4)
    control = b.on_wire([(start + 1, report)], *((host, port + 1) for host, port in ends))
    return merged(w.signalled(*messages), media, control)


def merged(*parts):
    return sorted((packet for part in parts for packet in part), key=lambda packet: packet[0])


def cut_at_random(packets, pieces, seed):
    bounds = [
        0,
        *sorted(np.random.default_rng(seed).choice(range(1, len(packets)), pieces - 1, replace=False)),
        None,
    ]
    return [packets[start:stop] for start, stop in itertools.pairwise(bounds)]
