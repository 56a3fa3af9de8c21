"""What a carrier tells with its key, and without."""

import unicodedata

import numpy as np
import pytest
import soundfile

from stegvox.core.audio import measure_audio
from stegvox.core.errors import NothingFoundError, StegvoxError
from stegvox.hiding.receiver import find_lock, reveal
from stegvox.hiding.sender import hide

KEYED = ["faint", "clear", "robust"]


def envelope(samples):
    return np.log(np.square(samples[: len(samples) // 256 * 256]).reshape(-1, 256).mean(1) + 1e-12)


@pytest.mark.parametrize("model", KEYED)
def test_only_the_key_opens_a_carrier(pair, tmp_path, model):
    carrier, back = tmp_path / "carrier.wav", tmp_path / "back.wav"
    assert hide(*pair, carrier, model=model, key="cl\u00e9").keyed
    for wrong in (None, "cle", "Cl\u00e9"):
        with pytest.raises(NothingFoundError, match="nothing found"):
            reveal(carrier, back, key=wrong)
    assert not back.exists()
    assert reveal(carrier, back, key=unicodedata.normalize("NFD", "cl\u00e9")).model == model
    assert back.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("model", KEYED)
def test_an_open_carrier_opens_for_anyone_and_says_so(pair, tmp_path, caplog, model):
    assert not hide(*pair, tmp_path / "carrier.wav", model=model, no_key=True).keyed
    assert reveal(tmp_path / "carrier.wav", tmp_path / "a.wav").model == model and not caplog.records
    reveal(tmp_path / "carrier.wav", tmp_path / "b.wav", key="any")
    assert "anyone could have made it" in caplog.text


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "a key is needed"),
        ({"key": ""}, "the key is empty"),
        ({"key": "k", "no_key": True}, "not both"),
        ({"key": "k", "model": "paper"}, "cannot use a key"),
    ],
)
def test_no_carrier_is_open_by_accident(pair, tmp_path, options, cause):
    with pytest.raises(StegvoxError, match=cause):
        hide(*pair, tmp_path / "carrier.wav", **options)
    assert sorted(tmp_path.iterdir()) == sorted(pair)


@pytest.mark.parametrize("model", KEYED)
def test_whoever_has_the_cover_learns_nothing_of_the_secret(voices, wav, tmp_path, model):
    """The same secret twice, then a short and quiet one, under one key."""
    cover, long, short = (
        wav("cover", voices[0]),
        wav("long", voices[1]),
        wav("short", voices[1][20_000:28_000] / 20),
    )
    changes = []
    for secret in (long, long, short):
        hide(cover, secret, tmp_path / "carrier.wav", model=model, key="k", force=True)
        changes.append(soundfile.read(tmp_path / "carrier.wav")[0] - soundfile.read(cover)[0])
    # What `robust` shares is its pilot and the cells of its periods' numbers.
    assert abs(np.corrcoef(changes[:2])[0, 1]) < (0.15 if model == "robust" else 0.03)
    for change in (*changes, changes[0] - changes[1]):
        assert abs(np.corrcoef(change, voices[1])[0, 1]) < 0.02
    same, other = envelope(changes[0]) - envelope(changes[1]), envelope(changes[0]) - envelope(changes[2])
    assert abs(other.mean()) < 0.03 and other.std() < 1.3 * same.std()
    assert abs(np.corrcoef(other, envelope(voices[1]))[0, 1]) < 0.25


@pytest.mark.parametrize("model", KEYED)
def test_every_carrier_has_a_fresh_nonce(real_nonces, pair, tmp_path, model):
    nonces = set()
    for _ in range(2):
        hide(*pair, tmp_path / "carrier.wav", model=model, key="k", force=True)
        nonces.add(find_lock(measure_audio(tmp_path / "carrier.wav"), "k").sealed.bits[:64].tobytes())
    assert len(nonces) == 2


def test_a_changed_faint_record_is_never_decoded(pair, wav, tmp_path):
    hide(*pair, tmp_path / "carrier.wav", key="k")
    samples = soundfile.read(tmp_path / "carrier.wav", dtype="int16")[0]
    samples[np.abs(samples[:32_000]).argmax() | 16] ^= 1
    whole, changed = (measure_audio(path) for path in (tmp_path / "carrier.wav", wav("changed", samples)))
    before, after = (set(find_lock(audio, "k").receive(audio)) for audio in (whole, changed))
    assert after < before and len(before - after) == 1
