"""How often `hide` refuses an ordinary pair, and what a keyed carrier tells someone who has its cover.

Run as `python -m benchmarks.hiding_pairs [--model MODEL] [--pairs N] [SPEECH...]`; the default speech is the
test speakers'.
"""

import argparse
import re
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import soundfile
import soxr

from benchmarks.speakers import DATA
from stegvox.core.audio import read_opening, to_pcm16
from stegvox.core.errors import NothingFoundError, StegvoxError
from stegvox.data import signals
from stegvox.hiding.receiver import reveal
from stegvox.hiding.recordings import audio_files
from stegvox.hiding.sender import hide

RATE, RATES = 16_000, [8_000, 11_025, 16_000, 16_000, 22_050, 32_000, 44_100, 48_000]


def excerpt(voices, samples, random):
    """The loudest of three, since a pause alone is no ordinary cover or secret."""
    voice = voices[random.integers(len(voices))]
    return max(
        (np.resize(voice[at:], samples) for at in random.integers(len(voice) // 2, size=3)), key=np.std
    )


def write(path, samples, decibels, random):
    rate = random.choice(RATES)
    samples = soxr.resample(samples / samples.std() * 10 ** (decibels / 20), RATE, rate).clip(-1, 1)
    if random.random() < 0.25:
        samples = np.column_stack([samples, np.roll(samples, random.integers(20)) * random.uniform(0.3, 1)])
    subtype = random.choice(["PCM_16"] * 6 + ["PCM_24", "FLOAT"])
    soundfile.write(path, to_pcm16(samples) if subtype == "PCM_16" else samples, rate, subtype)


def refusals(voices, model, pairs, folder):
    """Covers of 1 to 4 s, of four kinds in turn, and secrets from a third of their length to all of it."""
    cover, secret, carrier = (folder / f"{name}.wav" for name in ("cover", "secret", "carrier"))
    causes = Counter()
    for number in range(pairs):
        random, kind = (
            np.random.default_rng(number),
            ("speech", "leading silence", "quiet", "music")[number % 4],
        )
        length = int(random.integers(RATE, 4 * RATE))
        sound = signals.music(length, random) if kind == "music" else excerpt(voices, length, random)
        if kind == "leading silence":
            sound = np.pad(sound, (random.integers(100, length), 0))
        write(cover, sound, random.uniform(-60, -40) if kind == "quiet" else random.uniform(-35, -12), random)
        share = min(random.uniform(1 / 3, 1.3), 1)
        write(secret, excerpt(voices, int(share * len(sound)) - 4, random), random.uniform(-45, -15), random)
        try:
            hide(cover, secret, carrier, model=model, no_key=True, force=True)
        except StegvoxError as error:
            causes[
                kind, re.sub(r"-?[\d.]+", "N", str(error).replace(f"{folder}/", "").replace(".wav", ""))
            ] += 1
    print(f"`{model}` refused {causes.total()} of {pairs} pairs")
    for (kind, cause), count in causes.most_common():
        print(f"  {count} with {kind}: {cause}")


def secrecy(voices, model, folder, pairs=20):
    """Two secrets in one cover under one key."""
    cover, secret, carrier = (folder / f"{name}.wav" for name in ("cover", "secret", "carrier"))
    correlations, opened = [], 0
    for number in range(pairs):
        random = np.random.default_rng(number)
        sound, *secrets = (excerpt(voices, 5 * RATE, random).clip(-1, 1) for _ in range(3))
        soundfile.write(cover, to_pcm16(sound), RATE)
        changes = []
        for hidden in secrets:
            soundfile.write(secret, hidden, RATE)
            hide(cover, secret, carrier, model=model, key="right", force=True)
            changes.append(soundfile.read(carrier)[0] - soundfile.read(cover)[0])
        for key in (None, "wrong"):
            try:
                reveal(carrier, folder / "back.wav", key=key, force=True)
                opened += 1
            except NothingFoundError:
                pass
        correlations += np.corrcoef([*changes, changes[0] - changes[1], *secrets])[:3, 3:].ravel().tolist()
    spread, most = np.sqrt(np.mean(np.square(correlations))), np.abs(correlations).max()
    print(f"`{model}`: {opened} of {2 * pairs} wrong or missing keys found something")
    print(
        f"  the changes and their difference correlate with the secrets by {spread:.4f}, at most {most:.4f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("speech", nargs="*", default=[DATA / "speech/en/test", DATA / "speech/zh/test"])
    parser.add_argument("--model", default="faint")
    parser.add_argument("--pairs", type=int, default=2000)
    parser.add_argument("--secrecy", action="store_true")
    arguments = parser.parse_args()
    voices = [read_opening(file, 15, RATE) for file in audio_files(arguments.speech)]
    with tempfile.TemporaryDirectory() as folder:
        if arguments.secrecy:
            secrecy(voices, arguments.model, Path(folder))
        else:
            refusals(voices, arguments.model, arguments.pairs, Path(folder))


if __name__ == "__main__":
    main()
