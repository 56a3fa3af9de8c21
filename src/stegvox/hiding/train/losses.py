"""Perceptual losses on (batch, bins, frames) complex spectra of 512 points at 16 kHz."""

import torch
from torch import Tensor


def envelope_correlation(truth: Tensor, estimate: Tensor) -> Tensor:
    """STOI without its clipping: how third-octave envelopes of speech correlate over 384 ms."""
    edges = 150 * 2 ** ((torch.arange(16, device=truth.device)[:, None] - 0.5) / 3) / (16_000 / 512)
    bins = torch.arange(truth.shape[1], device=truth.device)
    bands = ((bins >= edges[:-1].round()) & (bins < edges[1:].round())).float()
    clean, heard = ((bands @ _power(s) + 1e-8).sqrt().unfold(-1, 24, 4) for s in (truth, estimate))
    energy = clean.square().sum(1, keepdim=True)
    active = (energy > 1e-4 * energy.amax((2, 3), keepdim=True)).float()
    count = active.sum(-1, keepdim=True)
    clean, heard = (
        (e - (e * active).sum(-1, keepdim=True) / (count + 1e-6)) * active for e in (clean, heard)
    )
    correlation = torch.cosine_similarity(clean, heard, dim=-1, eps=1e-6)
    weight = (count * (count >= 8)).squeeze(-1).expand_as(correlation)
    return (correlation * weight).sum() / (weight.sum() + 1e-6)


def compressed_error_db(truth: Tensor, estimate: Tensor) -> Tensor:
    """The relative error of magnitudes raised to 0.4, which weighs quiet sounds about as the ear does."""
    clean, heard = (((_power(s) + 1e-6).log() * 0.2).exp() for s in (truth, estimate))
    return 10 * (((clean - heard).square().mean((1, 2)) + 1e-9) / clean.square().mean((1, 2))).log10().mean()


def _power(spectrum: Tensor) -> Tensor:
    return spectrum.real.square() + spectrum.imag.square()
