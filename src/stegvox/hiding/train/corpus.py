"""Training speech, held in memory at 16 kHz, with some files held out to watch progress on."""

import numpy as np

from stegvox.core.audio import Samples, read_opening
from stegvox.core.errors import StegvoxError
from stegvox.core.files import Paths
from stegvox.core.progress import track
from stegvox.hiding.recordings import audio_files

_RATE, _CLIP = 16_000, 16_384
_MAX_SECONDS = 3 * 3600  # more than the default runs can learn from; shared evenly between files
_HOLD_OUT_EVERY = 20


class Corpus:
    def __init__(self, speech: Paths) -> None:
        files = audio_files(speech)
        files = files[:: -(-len(files) * 2 // _MAX_SECONDS)]
        recordings = [
            read_opening(file, _MAX_SECONDS / len(files), _RATE) for file in track(files, "Reading")
        ]
        samples = np.concatenate(recordings)
        if len(samples) < 4 * _CLIP or not samples.any():
            raise StegvoxError(
                f"{files[0]}: too little sound to train on; give at least 5 s, and best an hour"
            )
        if len(files) >= _HOLD_OUT_EVERY:
            held_out = np.concatenate(recordings[::_HOLD_OUT_EVERY])
            del recordings[::_HOLD_OUT_EVERY]
            self.training = np.concatenate(recordings)
        else:
            self.training, held_out = np.split(samples, [len(samples) - max(_CLIP, len(samples) // 20)])
        self.held_out = np.resize(held_out, max(_CLIP, len(held_out)))
        self.seconds = len(self.training) // _RATE

    def clips(self, count: int, random: np.random.Generator, *, held_out: bool = False) -> Samples:
        """(count, samples): the louder of two random clips each, since pauses teach little."""
        source = self.held_out if held_out else self.training
        pairs = random.integers(len(source) - _CLIP + 1, size=(count, 2))
        return np.stack([max((source[at : at + _CLIP] for at in pair), key=np.std) for pair in pairs])
