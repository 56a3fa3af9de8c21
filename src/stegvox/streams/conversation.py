"""One call's capture as a WAV file with a side in each channel."""

import tempfile
from pathlib import Path

import numpy as np

from stegvox.capture.flow import RtpId
from stegvox.core.audio import from_pcm16, resampled, to_pcm16
from stegvox.core.progress import log
from stegvox.streams.decoding import decode_track, is_playable
from stegvox.streams.playback import write_wav
from stegvox.streams.reader import read_streams
from stegvox.streams.track import Track

_BLOCK_SAMPLES, _MAX_SAMPLES = 1 << 18, 2**30 - 100
_OVERLAP_SECONDS, _LONGEST_PACKET_SECONDS = 1, 0.2


def write_conversation(capture: Path, out: Path, ranked: list[RtpId | None]) -> None:
    """The side that spoke first is on the left. Without a stream that can be played, nothing is written.

    Where a side is in the capture twice, as on both legs of a relay, the stream that comes first in `ranked`
    is used.
    """
    tracks = [
        passage for track in read_streams(capture) for passage in track.passages if is_playable(passage)
    ]
    if not tracks:
        return
    first, began = tracks[0].rtp, min(map(_start, tracks))
    sides: tuple[list[Track], list[Track]] = [], []
    for track in sorted(
        tracks, key=lambda track: ranked.index(track.rtp) if track.rtp in ranked else len(ranked)
    ):
        side = sides[_is_reply(track.rtp, first)]
        if all(_overlap(track, other) < _OVERLAP_SECONDS for other in side):
            side.append(track)
    sounds = [(channel, track, decode_track(track)) for channel, side in enumerate(sides) for track in side]
    rate = max(sound.rate for *_, sound in sounds)
    longest = max(
        _start(one) - began + one.own_seconds + _LONGEST_PACKET_SECONDS * len(one.voice)
        for _, one, _ in sounds
    )
    length = 0
    with tempfile.TemporaryFile(dir=out.parent) as scratch, out.open("wb") as file:
        samples = np.memmap(scratch, np.int16, "w+", shape=(min(round(rate * longest), _MAX_SAMPLES), 2))
        for channel, track, sound in sounds:
            at = round((_start(track) - began) * rate)
            for block in resampled(map(from_pcm16, sound.blocks), sound.rate, rate):
                room = samples[at : at + len(block), channel]
                room[:], at = to_pcm16(block[: len(room)]), at + len(block)
            length = max(length, at)
        if length > _MAX_SAMPLES:
            log.warning("%s: is longer than a WAV file can be, so its audio stops early", first)
        write_wav(
            file,
            rate,
            (samples[:length][at : at + _BLOCK_SAMPLES] for at in range(0, length, _BLOCK_SAMPLES)),
            2,
        )


def _start(track: Track) -> float:
    return float(track.voice["time"][0])


def _overlap(one: Track, other: Track) -> float:
    return min(_start(track) + track.own_seconds for track in (one, other)) - max(_start(one), _start(other))


def _is_reply(stream: RtpId | None, first: RtpId | None) -> bool:
    """One that shares no endpoint with the first is its side's if its host or a relay sends it."""
    assert stream and first
    if stream.src == first.src or stream.dst == first.dst:
        return False
    is_reversed = stream.src == first.dst or stream.dst == first.src
    return is_reversed or stream.src.rpartition(":")[0] not in (
        end.rpartition(":")[0] for end in (first.src, first.dst)
    )
