"""The ways of hiding that `study hiding` compares, behind one signature."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

import numpy as np
import soundfile

from stegvox.core.audio import Samples, measure_audio, to_pcm16
from stegvox.core.errors import NothingFoundError
from stegvox.hiding.designs import design_of
from stegvox.hiding.header import DamagedCarrierError
from stegvox.hiding.lsb import bits_for, hide_lsb, reveal_lsb
from stegvox.hiding.model import Hider, load_hider
from stegvox.hiding.receiver import recover
from stegvox.hiding.recordings import survey
from stegvox.hiding.sender import plan, write_carrier
from stegvox.hiding.train.run import export, untrained
from stegvox.hiding.transforms import FRAME, mdct

Receiver = Callable[[Path], Samples | None]  # None where nothing was found
Method = Callable[[Path, Path, Path], Receiver]  # writes a carrier from (cover, secret, carrier)

_PLAIN_POWER = 0.4  # the best of 0.3 to 0.6 on training speakers


def read(path: Path) -> Samples:
    samples: Samples = soundfile.read(path, dtype="float32")[0]
    return samples


def with_model(hider: Hider) -> Method:
    """Unlike `hide`, this refuses no result. `paper` is told its header, which no channel would spare.

    The public key does to the sound what any other would, and costs no scrypt.
    """
    design = design_of(hider)

    def method(cover: Path, secret: Path, carrier: Path) -> Receiver:
        job = plan(survey(cover), survey(secret), hider, None)
        write_carrier(dataclasses.replace(job, random_bytes=np.random.default_rng(0).bytes), carrier)
        told = None if design.takes_key else design.find(measure_audio(carrier), None)

        def receive(path: Path) -> Samples | None:
            audio = measure_audio(path)
            try:
                if (lock := told or design.find(audio, None)) is None:
                    return None
                revealed = np.concatenate(list(recover(audio, lock, hider).blocks))[:, 0]
            except (NothingFoundError, DamagedCarrierError):
                return None
            return _aligned(revealed, path, carrier) if told else revealed

        return receive

    return method


def lsb(cover: Path, secret: Path, carrier: Path) -> Receiver:
    """As many bits as hold any data at 32 dB. The receiver is told their number and the secret's peak."""
    covering, hidden = to_pcm16(read(cover)), read(secret)
    peak = np.abs(hidden).max()
    bits = bits_for(covering)
    soundfile.write(carrier, hide_lsb(covering, hidden / peak, bits), soundfile.info(cover).samplerate)
    return lambda path: _aligned(np.resize(reveal_lsb(read(path), bits) * peak, len(hidden)), path, carrier)


def _aligned(revealed: Samples, received: Path, sent: Path) -> Samples:
    """A baseline cannot tell how much was cropped, so it is put back in place before scoring."""
    cropped = max(soundfile.info(sent).frames - soundfile.info(received).frames, 0)
    return np.pad(revealed, (cropped, 0))[: len(revealed)]


def ablations() -> dict[str, Method]:
    """`clear`, built up a part at a time. All use the same modulo step, header and carrier SNR."""
    clear = load_hider("clear")

    def without_denoiser(symbols: Samples, mixing: Samples, noise: Samples) -> Samples:
        return clear.receiver(symbols=symbols, mixing=mixing, noise=np.divide(noise, 100, dtype=np.float32))

    return {
        "modulo step alone": _modulo_alone,
        "+ group compander and mixing, untrained": with_model(
            export(untrained("clear"), "", {"design": "clear"})
        ),
        "+ learned compander": with_model(_rewired(clear, clear.sender, without_denoiser)),
        "+ learned denoiser (clear)": with_model(clear),
    }


def _modulo_alone(cover: Path, secret: Path, carrier: Path) -> Receiver:
    """Each symbol is one MDCT coefficient, companded. The receiver is told the largest."""
    frames = mdct().analyse(np.pad(read(secret), (FRAME, 2 * FRAME)))
    peak = np.abs(frames).max() / np.sqrt(np.square(frames).mean(1).max())

    def send(secret: Samples, mixing: Samples) -> Samples:
        return _signed_power(secret[:, : mixing.shape[1]] / peak, _PLAIN_POWER)

    def receive(symbols: Samples, mixing: Samples, noise: Samples) -> Samples:
        return np.pad(_signed_power(symbols, 1 / _PLAIN_POWER) * peak, ((0, 0), (0, FRAME - mixing.shape[1])))

    return with_model(_rewired(load_hider("clear"), send, receive))(cover, secret, carrier)


def _signed_power(values: Samples, power: float) -> Samples:
    return (np.sign(values) * np.abs(values) ** power).astype(np.float32)


def _rewired(hider: Hider, sender: Callable[..., Samples], receiver: Callable[..., Samples]) -> Hider:
    copy = dataclasses.replace(hider)
    vars(copy).update(sender=sender, receiver=receiver)  # fills the cached properties
    return copy
