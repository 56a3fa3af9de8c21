from dataclasses import replace

import numpy as np
import pytest
import soundfile
import soxr

from stegvox.core import keys
from stegvox.core.audio import read_opening
from stegvox.hiding import sender


@pytest.fixture(autouse=True)
def cheap_keys_and_seeded_nonces(request, monkeypatch):
    """Each `faint` carrier has its own salt, and scrypt's real cost would be most of these tests' time."""
    if "real_nonces" not in request.fixturenames:
        plan, random = sender.plan, np.random.default_rng(0)
        monkeypatch.setattr(sender, "plan", lambda *given: replace(plan(*given), random_bytes=random.bytes))
    if "real_cost" not in request.fixturenames:
        monkeypatch.setattr(keys, "_COST", 2**4)


@pytest.fixture
def real_nonces():
    """For the test that they are fresh."""


@pytest.fixture
def real_cost():
    """For tests that share keys with another process or a stored file."""


@pytest.fixture(scope="session")
def voices(test_data):
    """Six seconds each of an English and a Mandarin test speaker, at 16 kHz."""
    files = ["speech/en/test/103.ogg", "speech/zh/test/007.ogg"]
    return [np.clip(read_opening(test_data / file, 6, 16_000), -0.9, 0.9) for file in files]


@pytest.fixture
def wav(tmp_path):
    """wav("name", samples at 16 kHz, rate) writes a file at `rate`."""

    def write(name, samples, rate=16_000, subtype="PCM_16"):
        path = tmp_path / (name if "." in name else f"{name}.wav")
        soundfile.write(
            path, samples if rate == 16_000 else soxr.resample(samples, 16_000, rate), rate, subtype
        )
        return path

    return write


@pytest.fixture
def pair(voices, wav):
    """A cover and a secret of 4 s."""
    return wav("cover", voices[0][:64_000]), wav("secret", voices[1][:64_000])
