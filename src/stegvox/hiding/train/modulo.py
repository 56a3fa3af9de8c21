"""`clear` and `robust`: a Preparation network, a Hiding layer and a Revealing network around a modulo step.

The modulo step cancels the cover exactly, so training needs no covers: it simulates what is left, a symbol
in (-1, 1) plus the noise that the file picks up.
"""

import numpy as np
import soxr
import torch
from torch import Tensor, nn

from stegvox.hiding.designs import analogue
from stegvox.hiding.train.design import Design, Half, analyse, like, snr_db, synthesise
from stegvox.hiding.train.layers import Compander, GainNetwork, frame_level
from stegvox.hiding.train.losses import compressed_error_db, envelope_correlation
from stegvox.hiding.transforms import FRAME, mdct, mixing

ROBUST_BINS = analogue.Robust.bins


class Sender(nn.Module):
    """Secret frames to symbols: compress, shape, mix, and limit to less than one lattice step."""

    def __init__(self, compander: Compander, shaping: GainNetwork | None, reach: Tensor) -> None:
        super().__init__()
        self.compander, self.shaping = compander, shaping
        self.reach = nn.Parameter(reach, requires_grad=shaping is not None)

    def forward(self, secret: Tensor, mixing: Tensor) -> Tensor:
        code = self.compander.compress(secret)
        if self.shaping is not None:
            code = code * self.shaping(code, torch.full_like(code[..., :1], 0.03))
        return self.reach * torch.tanh(code @ mixing * mixing.square().sum(1).mean().sqrt())


class Receiver(nn.Module):
    """Symbols to secret frames: undo the limiter and the mixing, expand, and denoise."""

    def __init__(self, compander: Compander, denoiser: GainNetwork, harmonics: Tensor | None) -> None:
        super().__init__()
        self.compander, self.denoiser = compander, denoiser
        self.harmonics = None if harmonics is None else nn.Parameter(harmonics)

    def forward(self, symbols: Tensor, mixing: Tensor, noise: Tensor) -> Tensor:
        if self.harmonics is None:
            edge = 1 - 1e-6 - noise.clamp(max=0.5)
            limited = torch.minimum(torch.maximum(symbols, -edge), edge)
            mixed = ((1 + limited) / (1 - limited)).log() / 2
        else:
            # Periodic, so that a symbol which noise may have pushed round the lattice counts for little.
            waves = [
                weight * torch.sin(torch.pi * (k + 1) * symbols) for k, weight in enumerate(self.harmonics)
            ]
            mixed = sum(waves[1:], waves[0])
        code = mixed @ mixing.T / mixing.square().sum(1).mean().sqrt()
        gain: Tensor = self.denoiser(code, noise)
        return self.compander.expand(code) * gain


class _Modulo(Design):
    sender: Sender
    receiver: Receiver

    def halves(self) -> tuple[Half, Half]:
        bins = self.sender.compander.bins
        frames, matrix = torch.rand(1, 40, bins), torch.tensor(mixing(bins - 1, bins))
        received = {"symbols": frames[..., 1:], "mixing": matrix, "noise": frames[..., :1]}
        return Half(self.sender, {"secret": frames, "mixing": matrix}), Half(self.receiver, received)

    def _secret(self, clips: Tensor, random: np.random.Generator) -> Tensor:
        """Frames scaled as `hide` scales them: by the loudest frame, which may lie outside the clip."""
        frames = analyse(mdct(), clips)
        loudest = frame_level(frames).amax(1, keepdim=True)
        return frames / loudest * like(clips, 10 ** -random.exponential(0.2, (len(clips), 1, 1)))

    def _send(self, secret: Tensor, kept: int) -> tuple[Tensor, Tensor]:
        bins = self.sender.compander.bins
        matrix = like(secret, mixing(kept, bins))
        return self.sender(nn.functional.pad(secret[..., :kept], (0, bins - kept)), matrix), matrix


class Clear(_Modulo):
    """For lossless files, where the only noise is the rounding of samples."""

    default_steps = 3000

    def __init__(self) -> None:
        super().__init__()
        compander = Compander(FRAME, (1, 2, 4, 8, 16, 32, 64, 128), level_power=0.2, loading=0.6)
        self.sender = Sender(compander, None, torch.tensor(1.0))
        self.receiver = Receiver(compander, GainNetwork(FRAME, 96, (1, 2), denoise_only=True), None)

    def loss(self, clips: Tensor, random: np.random.Generator) -> tuple[Tensor, dict[str, Tensor]]:
        # `clear` takes a secret at its own rate, so it must meet other rates than the corpus's.
        rate = random.choice([16_000, 8_000, 48_000], p=[0.8, 0.1, 0.1])
        resampled = soxr.resample(clips.cpu().numpy().T, 16_000, rate).T[:, : clips.shape[1]]
        secret = self._secret(like(clips, resampled), random)
        kept = FRAME - int(random.integers(8))
        secret[..., kept:] = 0
        symbols, matrix = self._send(secret, kept)
        rounding = like(clips, 1 / np.exp(random.uniform(np.log(8), np.log(400), (len(clips), 1, 1))))
        received = symbols + rounding * like(clips, random.uniform(-1, 1, symbols.shape))
        noise = (rounding / 3**0.5).expand(-1, symbols.shape[1], 1)
        snr = snr_db(secret, self.receiver(received, matrix, noise))
        return -snr / 10, {"secret SNR": snr}


class Robust(_Modulo):
    """For files that meet noise and compression. It is trained for intelligibility first."""

    default_steps = 8000

    def __init__(self) -> None:
        super().__init__()
        companders = [
            Compander(ROBUST_BINS, (1, 2, 4, 8, 16, 48), level_power=0.25, loading=0.9) for _ in "sr"
        ]
        shaping = GainNetwork(ROBUST_BINS, 96, (1, 2), denoise_only=False)
        denoiser = GainNetwork(ROBUST_BINS, 160, (1, 2, 4), denoise_only=False)
        self.sender = Sender(companders[0], shaping, torch.tensor(0.8))
        self.receiver = Receiver(companders[1], denoiser, torch.tensor([0.95, -0.38, 0.16, -0.05, 0.0]))
        self.share = nn.Parameter(torch.tensor(0.96))

    def compensation(self) -> float:
        return self.share.item()

    def loss(self, clips: Tensor, random: np.random.Generator) -> tuple[Tensor, dict[str, Tensor]]:
        secret = self._secret(clips, random)
        kept = ROBUST_BINS - int(random.choice([random.integers(6), random.integers(48)], p=[0.85, 0.15]))
        symbols, matrix = self._send(secret, kept)
        # The last 8 cells stand for the header's, on which the receiver measures each frame's noise.
        shape = (*symbols.shape[:2], kept + 8)
        channel = like(clips, _channel_noise(random, shape[:2]) * random.standard_normal(shape, np.float32))
        # Moving only part of the way leaves an error, but buys a wider step for the same distortion.
        noise = self.share * channel + (1 - self.share) * like(clips, random.uniform(-1, 1, shape))
        measured = frame_level((noise[..., kept:].detach() + 1) % 2 - 1)
        frames = self.receiver(symbols + noise[..., :kept], matrix, measured)
        truth, revealed = (
            synthesise(mdct(), nn.functional.pad(f, (0, FRAME - ROBUST_BINS)))
            for f in (secret[..., :ROBUST_BINS], frames)
        )
        spectra = [
            torch.stft(s, 512, 256, 400, torch.hann_window(400, device=s.device), return_complex=True)
            for s in (truth, revealed)
        ]
        snr, correlation = snr_db(truth, revealed), envelope_correlation(*spectra)
        loss = 10 * (1 - correlation) + compressed_error_db(*spectra) / 10 - snr / 40
        return loss, {"secret SNR": snr, "envelope correlation": correlation}


def _channel_noise(random: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Noise levels, (clips, frames, 1), in half steps. White noise 40 dB below the carrier is about 0.12."""
    kind = random.choice(3, (shape[0], 1), p=[0.25, 0.5, 0.25])
    steady = random.uniform(0.07, 0.17, (shape[0], 1))
    # A codec's noise follows the cover's syllables.
    syllables = random.standard_normal((shape[0], shape[1] // 6 + 1)).repeat(6, 1)[:, : shape[1]]
    return np.choose(kind, [steady / 20, steady, steady * np.exp(0.8 * syllables - 0.4)])[..., None]
