"""The tables and the figure of `study hiding`."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from stegvox.core.audio import Samples
from stegvox.hiding.transforms import stft
from stegvox.study.document import Block, Heading, Paragraph, Table, to_markdown


@dataclass(frozen=True)
class Score:
    group: str
    pair: int
    method: str
    signal: str  # "carrier", or the channel that the secret came through
    ablation: bool
    found: bool
    snr_db: float
    stoi: float
    pesq: float | None


def tables(scores: list[Score], seconds: float) -> str:
    """Markdown: for each group, the means on a clean file, through each channel, and of the ablation."""
    cells: dict[tuple[str, str, str], list[Score]] = defaultdict(list)
    for score in scores:
        cells[score.group, score.method, score.signal].append(score)
    methods = list(dict.fromkeys(score.method for score in scores if not score.ablation))
    variants = list(dict.fromkeys(score.method for score in scores if score.ablation))
    channels = list(dict.fromkeys(score.signal for score in scores if score.signal != "carrier"))

    parts: list[Block] = [
        Heading("Hiding speech in speech", 1),
        Paragraph("Means over pairs. Where nothing was found, a secret scores 0 dB and STOI 0."),
    ]
    for group in dict.fromkeys(score.group for score in scores):
        clean = {
            name: [
                *_means(cells[group, name, "carrier"]),
                *_means(cells[group, name, "clean"]),
                _worst(cells[group, name, "clean"]),
            ]
            for name in methods + variants
        }
        columns = ["Carrier SNR", "STOI", "PESQ", "Secret SNR", "STOI", "PESQ", "Worst secret SNR"]
        through = (
            [channel, *(_through(cells[group, name, channel]) for name in methods)] for channel in channels
        )
        parts += [
            Heading(f"{group}: {len(cells[group, methods[0], 'carrier'])} pairs of {seconds:g} s"),
            Table(["Clean file", *columns], [[name, *clean[name]] for name in methods]),
            Table(["Secret's STOI, SNR", *methods], list(through)),
            Table(
                ["Parts of clear", columns[0], columns[3]], [[name, *clean[name][:4:3]] for name in variants]
            ),
        ]
    return to_markdown(parts)


def _means(scores: list[Score]) -> list[str]:
    pesq = [score.pesq for score in scores if score.pesq is not None]
    snr, stoi = np.mean([(score.snr_db, score.stoi) for score in scores], axis=0)
    return [f"{snr:.1f} dB", f"{stoi:.3f}", f"{np.mean(pesq):.2f}" if pesq else "-"]


def _worst(scores: list[Score]) -> str:
    return f"{min(score.snr_db for score in scores):.1f} dB"


def _through(scores: list[Score]) -> str:
    lost = sum(not score.found for score in scores)
    snr, stoi, _ = _means(scores)
    return (
        "nothing found"
        if lost == len(scores)
        else f"{stoi}, {snr}" + (f" ({lost} not found)" if lost else "")
    )


def draw_spectrograms(pairs: dict[str, tuple[Samples, Samples]], rate: int, path: Path) -> None:
    """The paper's figure 4: a column for the inputs, and one for each method's carrier and secret."""
    figure = Figure(figsize=(3 * len(pairs) + 1, 5), layout="constrained")
    axes = figure.subplots(2, len(pairs), sharex=True, sharey=True, squeeze=False)
    peaks = [_decibels(samples).max() for samples in next(iter(pairs.values()))]
    for column, (name, pair) in enumerate(pairs.items()):
        titles = ("cover", "secret") if column == 0 else ("carrier", "revealed")
        for panel, samples, peak, title in zip(axes[:, column], pair, peaks, titles, strict=True):
            extent = (0, len(samples) / rate, 0, rate / 2000)
            image = panel.imshow(
                _decibels(samples).T - peak,
                "magma",
                origin="lower",
                aspect="auto",
                extent=extent,
                vmin=-80,
                vmax=0,
            )
            panel.set_title(f"{Path(name).name}: {title}", parse_math=False)
    figure.supxlabel("Time (s)")
    figure.supylabel("Frequency (kHz)")
    figure.colorbar(image, ax=axes, label="dB below the input's peak")
    figure.savefig(path, dpi=90)


def _decibels(samples: Samples) -> Samples:
    real, imaginary = np.hsplit(stft().analyse(samples), 2)
    decibels: Samples = 10 * np.log10(real**2 + imaginary**2 + 1e-14)
    return decibels
