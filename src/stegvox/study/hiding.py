"""Every hider through every channel, scored from written 16-bit files."""

import importlib.util
import json
import shutil
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pystoi
import soundfile

from stegvox.core.audio import Samples, from_pcm16, read_opening, to_pcm16
from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike, Paths, as_paths, atomic_folder, check_output_folder
from stegvox.core.progress import log, track
from stegvox.hiding.channels import CHANNELS, FFMPEG_CHANNELS
from stegvox.hiding.designs import DESIGNS
from stegvox.hiding.model import load_hider, model_files
from stegvox.hiding.quality import snr_db
from stegvox.hiding.recordings import audio_files
from stegvox.study import hiding_methods
from stegvox.study.hiding_methods import Method, read
from stegvox.study.hiding_report import Score, draw_spectrograms, tables

RATE = 16_000


@dataclass(frozen=True)
class HidingStudy:
    scores: list[Score]
    report: str  # Markdown


def study_hiding(
    speech: Paths,
    out: PathLike,
    *,
    models: Sequence[PathLike] = tuple(DESIGNS),
    pairs: int | None = None,
    seconds: float = 5.0,
    seed: int = 0,
    force: bool = False,
) -> HidingStudy:
    """Hide each file's opening in that of the file before it. Writes report.md, scores.json and a figure.

    Each folder in `speech` is reported apart, on at most `pairs` pairs. Files named directly form one group.
    """
    speech = as_paths(speech)
    check_output_folder(
        out, force=force, inputs=[*speech, *(file for m in models for file in model_files(m))]
    )
    if not 2 <= seconds <= 60:
        raise StegvoxError(f"{seconds} s: clips must last from 2 to 60 s")
    methods = {str(model): hiding_methods.with_model(load_hider(model)) for model in models}
    methods["lsb"] = hiding_methods.lsb
    channels = [name for name in CHANNELS if name not in FFMPEG_CHANNELS or shutil.which("ffmpeg")]
    if len(channels) < len(CHANNELS):
        log.warning("ffmpeg is not installed, so MP3 and Opus are left out.")
    trials = [
        (group, *pair) for group, files in _groups(speech).items() for pair in _pairs(files, seconds, pairs)
    ]
    ablations = hiding_methods.ablations()

    scores: list[Score] = []
    pictured: dict[str, tuple[Samples, Samples]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        for number, (group, cover, secret) in enumerate(track(trials, "Hiding")):
            trial = _Trial(Path(scratch), group, number, cover, secret, seed)
            for name, method in methods.items():
                scores += trial.run(name, method, channels)
                pictured.setdefault(name, trial.heard)
            for name, method in ablations.items():
                scores += trial.run(name, method, ["clean"], ablation=True)

    report = tables(scores, seconds)
    with atomic_folder(out, force=force) as folder:
        (folder / "report.md").write_text(report, encoding="utf-8")
        (folder / "scores.json").write_text(json.dumps({"version": 1, "scores": list(map(asdict, scores))}))
        draw_spectrograms({"input": trials[0][1:], **pictured}, RATE, folder / "spectrograms.png")
    return HidingStudy(scores, report)


def _groups(speech: Paths) -> dict[str, list[Path]]:
    paths = as_paths(speech)
    groups = {str(path): audio_files(path) for path in paths if path.is_dir()}
    if files := [path for path in paths if not path.is_dir()]:
        groups["files"] = audio_files(files)
    return groups


def _pairs(files: list[Path], seconds: float, limit: int | None) -> Iterator[tuple[Samples, Samples]]:
    clips = []
    for file in files:
        clip = read_opening(file, seconds, RATE)
        if len(clip) == round(seconds * RATE) and to_pcm16(clip).any():
            clips.append(from_pcm16(to_pcm16(clip)))
        if limit is not None and len(clips) > limit:
            break
    if len(clips) < 2:
        raise StegvoxError(f"{files[0].parent}: needs two recordings with sound of {seconds:g} s or more")
    return zip(clips[:limit], [*clips[1:], clips[0]], strict=False)


class _Trial:
    """One cover and one secret, on disk."""

    def __init__(
        self, folder: Path, group: str, number: int, cover: Samples, secret: Samples, seed: int
    ) -> None:
        self.folder, self.group, self.number, self.seed = folder, group, number, seed
        self.cover, self.secret = self.heard = cover, secret
        soundfile.write(folder / "cover.wav", to_pcm16(cover), RATE)
        soundfile.write(folder / "secret.wav", to_pcm16(secret), RATE)

    def run(self, name: str, method: Method, channels: list[str], *, ablation: bool = False) -> list[Score]:
        """Leaves the carrier and the secret from the clean channel in `heard`."""
        sent, received = self.folder / "carrier.wav", self.folder / "received.wav"
        receive = method(self.folder / "cover.wav", self.folder / "secret.wav", sent)
        carrier = read(sent)
        scores = [self._score(name, "carrier", self.cover, carrier, ablation)]
        for channel in channels:
            CHANNELS[channel](sent, received, np.random.default_rng([self.seed, self.number]))
            revealed = receive(received)
            if revealed is not None:
                revealed = from_pcm16(to_pcm16(revealed))
            scores.append(self._score(name, channel, self.secret, revealed, ablation))
            if channel == "clean":
                self.heard = carrier, np.zeros_like(carrier) if revealed is None else revealed
        return scores

    def _score(self, name: str, signal: str, truth: Samples, heard: Samples | None, ablation: bool) -> Score:
        key = self.group, self.number, name, signal, ablation
        if heard is None:
            return Score(*key, found=False, snr_db=0.0, stoi=0.0, pesq=None)
        with warnings.catch_warnings(action="ignore"):  # of clips with little speech
            stoi = float(pystoi.stoi(truth, heard, RATE))
        pesq = _pesq(truth, heard) if signal in ("carrier", "clean") and not ablation else None
        return Score(*key, found=True, snr_db=snr_db([truth], [heard]), stoi=stoi, pesq=pesq)


def _pesq(truth: Samples, heard: Samples) -> float | None:
    if importlib.util.find_spec("pesq") is None:
        return None
    import pesq

    try:
        return float(pesq.pesq(RATE, truth, heard, "wb"))
    except pesq.PesqError:  # it found no speech
        return None
