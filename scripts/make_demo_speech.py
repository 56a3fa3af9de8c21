"""Rebuild the demo's speech from Debian's asterisk-core-sounds-en-wav and asterisk-core-sounds-es-wav."""

from pathlib import Path

import numpy as np

from stegvox.core.audio import read_mono
from stegvox.g729.encoder import encode_samples
from stegvox.g729.frames import SAMPLE_RATE
from stegvox.streams.writer import write_stream

SOUNDS = Path("/usr/share/asterisk/sounds")
OUT = Path(__file__).parents[1] / "src/stegvox/study/demo_speech"
SECONDS = 980  # of each language, which keeps the two under 2 MB

for language, voice in {"en": "en_US_f_Allison", "es": "es_MX_f_Allison"}.items():
    prompts = [
        path
        for path in sorted((SOUNDS / voice).glob("*.wav"))
        if "beep" not in path.name and "2tone" not in path.name
    ]
    samples = np.concatenate([read_mono(path, SAMPLE_RATE) for path in prompts])[: SECONDS * SAMPLE_RATE]
    write_stream(encode_samples(samples), OUT / f"{language}.g729", force=True)
