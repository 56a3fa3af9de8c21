"""Labelled PCM clips for the `waveform` detector."""

import io
import math
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import soundfile
from numpy.typing import NDArray

from stegvox.core.audio import Samples, read_mono, to_pcm16
from stegvox.core.errors import StegvoxError
from stegvox.core.files import Paths, as_paths
from stegvox.core.pipes import Spooled
from stegvox.data.clips import COVER, PCM, Clips
from stegvox.data.corpus import Recording, find_recordings
from stegvox.data.pairing import Pairs, check_clip_seconds, check_pairs, collect_pairs
from stegvox.data.varied import Corpus
from stegvox.hiding.covers import RATE, varied_cover
from stegvox.hiding.designs import DESIGNS
from stegvox.hiding.lsb import bits_for, hide_lsb, replace_low_bits
from stegvox.hiding.model import load_hider
from stegvox.hiding.recordings import Recording as Surveyed
from stegvox.hiding.recordings import UnfitError, audio_files, survey
from stegvox.hiding.sender import plan

METHODS = (*DESIGNS, "lsb", "byte-lsb")
_TEXT = np.frombuffer(
    b"Letters drawn from a plain English sentence, such as this one, stand in for text.", np.uint8
)
_STRETCH_SECONDS = 5  # a hider sets its level by a whole cover, so clips are cut from longer ones
_LEAST_LEVEL = 30  # in 16-bit steps; `hide` would refuse a much quieter cover


@dataclass(frozen=True)
class Example:
    cover: NDArray[np.int16]
    carrier: NDArray[np.int16]
    rate: int
    method: str


def build_pcm_dataset(
    speech: Paths,
    *,
    methods: Sequence[str],
    seconds: float = 1,
    pairs: int | None = None,
    noise: Paths = (),
    seed: int = 0,
    speaker_per_file: bool = False,
) -> Clips:
    """Pair clips of varied covers with the same clips as carriers. The methods take turns.

    A clip has as many samples as `seconds` at 16 kHz, whatever its rate. `noise` names backgrounds.
    """
    methods = [method.lower() for method in methods]
    if not methods or not set(methods) <= set(METHODS):
        raise StegvoxError(
            f"the methods for PCM clips are {', '.join(METHODS)}; they cannot be mixed with others"
        )
    check_clip_seconds(seconds)
    length, backgrounds = round(seconds * RATE), read_backgrounds(noise)
    recordings = find_recordings(speech, speaker_per_file=speaker_per_file)
    stretch = max(_STRETCH_SECONDS * RATE // length, 1) * length

    def pair_up(recording: Recording, wanted: int | None) -> Pairs:
        def cut(pcm: NDArray[np.int16], method: str) -> Clips:
            clips = pcm[: len(pcm) // length * length].reshape(-1, length)
            return Clips.alike(clips, source=recording.speaker, method=method, known_fields=(), codec=PCM)

        made, count = Pairs(), 0
        for example in examples(read_mono(recording.path, RATE), methods, stretch, backgrounds, seed):
            made.append((cut(example.cover, COVER), cut(example.carrier, example.method)))
            if (count := count + len(example.cover) // length) >= (wanted or math.inf):
                break
        return made

    recipe = {"methods": methods, "seconds": seconds, "seed": seed, "backgrounds": len(backgrounds)}
    return check_pairs(
        collect_pairs(recordings, pair_up, seconds=seconds, most_pairs=pairs, recipe=recipe), pairs
    )


def read_backgrounds(noise: Paths) -> list[Samples]:
    return [read_mono(file, RATE) for path in as_paths(noise) for file in audio_files(path)]


def examples(
    speech: Samples,
    methods: Sequence[str],
    length: int,
    backgrounds: Sequence[Samples],
    seed: int,
    key: str | None = None,
) -> Iterator[Example]:
    """A varied cover of each `length` samples of `speech`, hiding another part of the same speech.

    With no `key` the hiders use the public one, which leaves the same noise as any other and costs no scrypt.
    """
    random = np.random.default_rng([seed, zlib.crc32(speech.tobytes())])
    length, turn = min(length, len(speech)), random.integers(len(methods))
    for number, start in enumerate(range(0, len(speech) - length + 1, length)):
        stretch, at = speech[start : start + length], random.integers(len(speech) - length + 1)
        if length < RATE or not stretch.std():
            continue
        cover, rate = varied_cover(stretch, Corpus([speech], backgrounds), random)
        secret = speech[at : at + len(cover) * RATE // rate][::-1]  # backwards, so never the cover itself
        if cover.std() >= _LEAST_LEVEL and len(secret) > RATE // 10 and secret.std() > 1e-5:
            method = methods[int(turn + number) % len(methods)]
            with suppress(UnfitError):
                carrier = _carrier(cover, rate, secret / np.abs(secret).max(), method, key, random)
                yield Example(cover, carrier, rate, method)


def _carrier(
    cover: NDArray[np.int16],
    rate: int,
    secret: Samples,
    method: str,
    key: str | None,
    random: np.random.Generator,
) -> NDArray[np.int16]:
    if method == "lsb":
        return _lsb_carrier(cover, secret, random)
    if method == "byte-lsb":
        return _byte_lsb_carrier(cover, secret, random)
    files = _as_file(cover, rate), _as_file(to_pcm16(secret), RATE)
    job = replace(plan(*files, load_hider(method), key), random_bytes=random.bytes)
    return to_pcm16(np.concatenate(list(DESIGNS[method].embed(job)[1]))[:, 0])


def _as_file(samples: NDArray[np.int16], rate: int) -> Surveyed:
    soundfile.write(content := io.BytesIO(), samples, rate, format="WAV")
    content.seek(0)
    return survey(Spooled("a clip", content.read))


def _lsb_carrier(cover: NDArray[np.int16], secret: Samples, random: np.random.Generator) -> NDArray[np.int16]:
    """Speech a sample at a time, a file's bytes, or random bits as of an encrypted message."""
    most, kind = bits_for(cover), random.choice(["speech", "pcm", "text", "random"], p=[0.45, 0.15, 0.2, 0.2])
    if kind == "speech":
        return hide_lsb(cover, np.resize(secret, len(cover)), int(random.integers(2, most + 1)))
    if kind == "random":  # these show only as hiss, so a few of them cannot be told from dither
        return replace_low_bits(cover, random.integers(1 << most, size=len(cover)), most)
    return _with_content(cover, kind, secret, int(random.choice([1, 1, 2, 3, 4])), random)


def _byte_lsb_carrier(
    cover: NDArray[np.int16], secret: Samples, random: np.random.Generator
) -> NDArray[np.int16]:
    """As by tools that take a WAV file for a row of bytes. A short message fills only part of each clip."""
    kind, bits = random.choice(["pcm", "text", "random"]), int(random.choice([1, 1, 1, 1, 2]))
    octets = _with_content(cover.view(np.uint8).astype(np.int16), kind, secret, bits, random)
    share = 1 if random.random() < 0.6 else random.uniform(0.05, 1)
    return np.where(
        np.arange(len(cover)) % RATE < share * RATE, octets.astype(np.uint8).view(np.int16), cover
    )


def _with_content(
    values: NDArray[np.int16], kind: str, secret: Samples, bits: int, random: np.random.Generator
) -> NDArray[np.int16]:
    if kind == "pcm":
        content = to_pcm16(secret * random.uniform(0.05, 1)).view(np.uint8)
    else:
        content = (
            random.choice(_TEXT, 4000) if kind == "text" else np.frombuffer(random.bytes(4000), np.uint8)
        )
    stream = np.unpackbits(content, bitorder="big" if random.random() < 0.7 else "little")
    return replace_low_bits(
        values, np.resize(stream, (len(values), bits)) @ (1 << np.arange(bits))[::-1], bits
    )
