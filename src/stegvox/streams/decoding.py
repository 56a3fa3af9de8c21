"""A stream's samples, in any codec that can be played, with gaps at their true length."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from stegvox.capture.octets import Table
from stegvox.capture.rtp import timestamp_steps
from stegvox.capture.sdp import Format
from stegvox.core.codec import Pcm
from stegvox.core.errors import StegvoxError
from stegvox.streams.codecs import codec_of
from stegvox.streams.formats import PLAYERS, Player
from stegvox.streams.timeline import find_gaps
from stegvox.streams.track import Track

MAX_HOURS = 24
_BLOCK_SAMPLES, _LEAST_RATE, _MOST_RATE = 1 << 17, 4000, 192_000
_USUAL_CLOCKS = (8000, 11_025, 16_000, 22_050, 32_000, 44_100, 48_000)


class Sound(NamedTuple):
    """Mono 16-bit samples, a block at a time."""

    rate: int
    blocks: Iterator[Pcm]


def is_playable(track: Track) -> bool:
    if track.frames is not None:
        return not track.is_echo
    return track.codec in PLAYERS and not track.is_encrypted and not track.voice["cut"].all()


def decode_track(track: Track) -> Sound:
    """The sound of one passage that `is_playable`, from its first frame on."""
    if track.seconds > MAX_HOURS * 3600:
        raise StegvoxError(f"{track}: lasts more than {MAX_HOURS} hours, gaps included; split it")
    if stream := track.frames:
        stream.require(stream.schema.field_names, track.file, "decoding")
        return Sound(stream.schema.sample_rate, codec_of(stream.codec).decode_blocks(stream))
    assert track.flow is not None
    player, announced = PLAYERS[track.codec], track.flow.formats.get(int(track.voice["type"][0]))
    form = announced if announced and announced.name == track.codec else Format(track.codec)
    clock = form.clock if form.clock and _LEAST_RATE <= form.clock <= _MOST_RATE else player.clock
    if player.has_any_clock:
        clock, form = _as_sent(track.voice, clock, form)
    rate = player.rate or (44_100 if clock == 90_000 else clock)
    return Sound(rate, _play(track, player, form, clock, rate))


def _as_sent(voice: Table, clock: int, form: Format) -> tuple[int, Format]:
    """SDP may be another stream's, so the packets' own pace and sizes overrule it."""
    ticks, seconds = timestamp_steps(voice), np.ptp(voice["time"])
    if seconds > 1:
        clock = next(
            (usual for usual in _USUAL_CLOCKS if abs(ticks.sum() / seconds / usual - 1) < 0.02), clock
        )
    if form.name == "l16" and (ticks > 0).any():
        form = form._replace(channels=round(np.median(voice["size"][:-1][ticks > 0] / ticks[ticks > 0]) / 2))
    return clock, form


def decode_payloads(track: Track, player: Player, form: Format, rate: int) -> Iterator[Pcm]:
    """The samples of each of `track.voice`. A payload that its decoder refuses gives none."""
    import av

    assert track.flow is not None
    content, decoder = track.flow.octets.content, None
    resampler = av.AudioResampler("s16", "mono", rate)
    for start, size, is_cut in track.voice[["start", "size", "cut"]].tolist():
        parts: list[Any] = [np.zeros(0, np.int16)]
        for packet in player.split(content[start : start + size], form) if size and not is_cut else ():
            decoder = decoder or _open_decoder(player, form, rate, packet)
            with suppress(av.FFmpegError, ValueError):
                whole = decoder.parse(packet) if player.is_parsed else [av.Packet(packet)]
                for frame in (frame for one in whole for frame in decoder.decode(one)):
                    parts += [mono.to_ndarray()[0, player.skipped :] for mono in resampler.resample(frame)]
        yield np.concatenate(parts)


def _open_decoder(player: Player, form: Format, rate: int, first: bytes) -> Any:
    import av

    decoder: Any = av.CodecContext.create(player.decoder, "r")
    decoder.sample_rate = rate
    decoder.layout = "stereo" if form.channels == 2 and player.decoder.startswith("pcm") else "mono"
    decoder.options = {"bits_per_coded_sample": str(player.bits_per_sample), "block_align": str(len(first))}
    if player.decoder not in ("ilbc", "adpcm_ima_wav"):
        del decoder.options["block_align"]
    return decoder


def _play(track: Track, player: Player, form: Format, clock: int, rate: int) -> Iterator[Pcm]:
    """Each payload starts where `find_gaps` puts it, so a decoder's own delay or refusal moves nothing."""
    voice, ticks = track.voice, timestamp_steps(track.voice) * rate // clock
    usual = int(np.median(ticks[ticks > 0])) if (ticks > 0).any() else rate // 50
    lengths = np.r_[np.where(ticks > 0, np.minimum(ticks, usual), usual), usual].clip(1, rate)
    broken = np.diff(voice["take"]) != 0
    gaps = find_gaps(ticks - lengths[:-1], lengths, voice["time"], broken, ticks > usual, rate)
    starts, done, parts = np.r_[0, np.cumsum(lengths[:-1] + gaps)].tolist(), 0, list[Pcm]()
    given = 0
    for start, samples in zip(starts, decode_payloads(track, player, form, rate), strict=True):
        if start - done >= usual / 2 or done - given > _BLOCK_SAMPLES:
            yield from [np.concatenate(parts)] if parts else []
            silence = start - done if start - done >= usual / 2 else 0
            yield from (
                np.zeros(min(_BLOCK_SAMPLES, silence - at), np.int16)
                for at in range(0, silence, _BLOCK_SAMPLES)
            )
            parts, done = [], done + silence
            given = done
        parts.append(samples)
        done += len(samples)
    yield np.concatenate(parts)
