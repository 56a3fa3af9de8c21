"""hide and reveal on the kinds of file that people have."""

import tracemalloc

import numpy as np
import pytest
import soundfile

from stegvox.core.errors import NothingFoundError, StegvoxError
from stegvox.hiding.receiver import reveal
from stegvox.hiding.sender import hide
from tests.hiding.measure import snr, stoi

TARGETS = {"clear": (32, 30), "robust": (28, 8), "paper": (5, 1)}  # carrier and secret SNR
OURS = ["clear", "robust"]


@pytest.fixture
def trip(tmp_path):
    """Hides and reveals, and returns the carrier and the revealed secret."""

    def run(cover, secret, model, suffix=".wav"):
        carrier, back = tmp_path / f"carrier{suffix}", tmp_path / "back.wav"
        hidden = hide(cover, secret, carrier, model=model)
        assert reveal(carrier, back).model == model
        assert hidden.carrier_snr_db == pytest.approx(snr(cover, carrier), abs=0.01)
        assert soundfile.info(back).samplerate == soundfile.info(secret).samplerate
        return carrier, back, hidden

    return run


@pytest.mark.parametrize("model", TARGETS)
def test_a_secret_as_long_as_its_cover(pair, trip, model):
    carrier, back, hidden = trip(*pair, model)
    assert snr(pair[0], carrier) >= TARGETS[model][0]
    assert snr(pair[1], back) >= TARGETS[model][1]
    assert hidden.secret_snr_db == pytest.approx(snr(pair[1], back), abs=0.1)
    assert stoi(pair[1], back) >= {"clear": 0.98, "robust": 0.9, "paper": 0.4}[model]


@pytest.mark.parametrize("model", OURS)
@pytest.mark.parametrize(
    ("rate", "channels", "subtype", "secret_rate", "suffix"),
    [
        (8_000, 1, "PCM_16", 8_000, ".wav"),
        (11_025, 2, "PCM_32", 8_000, ".WAV"),
        (22_050, 1, "DOUBLE", 16_000, ".wav"),
        (44_100, 2, "PCM_24", 44_100, ".flac"),
        (48_000, 6, "FLOAT", 22_050, ".wav"),
        (16_000, 1, "PCM_16", 48_000, ".wav"),
    ],
)
def test_the_carrier_keeps_the_covers_format(
    voices, wav, trip, model, rate, channels, subtype, secret_rate, suffix
):
    layers = np.column_stack([np.roll(voices[0][:48_000], 7 * k) / (k + 1) for k in range(channels)])
    cover, secret = wav("cover", layers, rate, subtype), wav("secret", voices[1][:48_000], secret_rate)
    carrier, back, _ = trip(cover, secret, model, suffix)
    written = soundfile.info(carrier)
    assert (written.samplerate, written.channels, written.subtype) == (rate, channels, subtype)
    assert snr(cover, carrier) >= TARGETS[model][0]
    assert snr(secret, back) >= TARGETS[model][1]


@pytest.mark.parametrize("model", OURS)
def test_a_narrow_cover_takes_a_wide_secret_of_its_own_length(voices, wav, trip, model):
    secret = wav("secret", voices[1])
    assert stoi(secret, trip(wav("cover", voices[0], 8_000), secret, model)[1]) > 0.9


def test_clear_keeps_what_lies_above_8_khz(voices, wav, trip, tmp_path):
    secret = tmp_path / "whistle.wav"
    soundfile.write(secret, 0.3 * np.sin(np.arange(48_000) * 2 * np.pi * 15 / 48), 48_000)
    assert snr(secret, trip(wav("cover", voices[0], 48_000), secret, "clear")[1]) > 30


@pytest.mark.parametrize("model", TARGETS)
def test_a_short_stereo_secret_comes_back_in_mono_at_its_own_length(voices, wav, trip, model):
    speech = voices[1][16_000:40_001]
    back = trip(wav("cover", voices[0]), wav("secret", np.column_stack([speech, 0 * speech])), model)[1]
    assert snr(wav("mono", speech / 2), back) >= TARGETS[model][1]


@pytest.mark.parametrize("model", OURS)
@pytest.mark.parametrize("level", [1e-3, 3])
def test_a_float_secret_keeps_its_level(voices, wav, trip, model, level):
    secret = wav("secret", voices[1] * level, subtype="FLOAT")
    assert snr(secret, trip(wav("cover", voices[0]), secret, model)[1]) >= TARGETS[model][1]


@pytest.mark.parametrize("model", TARGETS)
@pytest.mark.parametrize("signs", [[1], [1, 0.2], [1, -0.9]])
def test_a_cover_at_full_scale_gains_no_clipped_sample(voices, wav, trip, model, signs):
    loud = np.clip(voices[0] / np.quantile(np.abs(voices[0]), 0.995), -1, 1)
    cover, secret = wav("cover", loud[:, None] * signs), wav("secret", voices[1])
    if model == "paper" and len(signs) > 1:
        cover = wav("cover", loud[:, None] * [1, 1])
    carrier, back, _ = trip(cover, secret, model)
    before, after = (np.abs(soundfile.read(path)[0]) > 0.99995 for path in (cover, carrier))
    assert before.any() and not (after & ~before).any()
    assert snr(secret, back) >= TARGETS[model][1]


@pytest.mark.parametrize("model", OURS)
@pytest.mark.parametrize("kind", ["opens in silence", "white noise", "tone", "offset"])
def test_covers_that_are_not_plain_speech(voices, wav, trip, model, kind):
    cover = {
        "opens in silence": np.pad(voices[0], (160_000, 0)),
        "white noise": np.random.default_rng(0).normal(0, 0.1, 96_000),
        "tone": 0.5 * np.sin(np.arange(96_000) * 1.2),
        "offset": voices[0] / 2 + 0.3,
    }[kind]
    secret = wav("secret", np.resize(voices[1], len(cover)))
    assert snr(secret, trip(wav("cover", cover), secret, model)[1]) >= TARGETS[model][1]


@pytest.mark.parametrize("model", OURS)
def test_memory_does_not_grow_with_length(voices, wav, tmp_path, model):
    peaks = []
    for repeats in (7, 35):
        cover, secret = (wav(name, np.tile(v, repeats)) for name, v in zip("cs", voices, strict=True))
        tracemalloc.start()
        hidden = hide(cover, secret, tmp_path / "out.wav", model=model, force=True)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert hidden.secret_snr_db >= TARGETS[model][1]
    assert peaks[1] < peaks[0] + 3e6  # the longer file's samples alone are 13 MB


@pytest.mark.parametrize("model", TARGETS)
@pytest.mark.parametrize(
    ("cover_gain", "cover_length", "secret_gain", "cause"),
    [
        (1, 32_000, 1, r"capacity of .*cover.wav is 2.000 s"),
        (0, None, 1, "cover.wav: the cover is silent"),
        (1e-3, None, 1, "would not come back"),
        (1, None, 0, "secret.wav: the secret is silent"),
        (1, 0, 1, "cover.wav: holds no samples"),
    ],
)
def test_refusals_leave_nothing(voices, wav, tmp_path, model, cover_gain, cover_length, secret_gain, cause):
    cover, secret = (
        wav("cover", voices[0][:cover_length] * cover_gain),
        wav("secret", voices[1] * secret_gain),
    )
    with pytest.raises(StegvoxError, match=cause):
        hide(cover, secret, tmp_path / "out.wav", model=model)
    assert sorted(tmp_path.iterdir()) == [cover, secret]


def test_a_secret_that_the_model_cannot_carry_is_refused(pair, wav, tmp_path):
    whistle = wav("whistle", 0.3 * np.sin(np.arange(32_000) * 2.5))
    with pytest.raises(StegvoxError, match=r"whistle.wav: would not come back .*SNR"):
        hide(pair[0], whistle, tmp_path / "out.wav", model="robust")


@pytest.mark.parametrize("length", [1, 100, 200, 2_000, 8_300])
@pytest.mark.parametrize("model", TARGETS)
def test_tiny_files_work_or_are_refused(voices, wav, tmp_path, model, length):
    cover, secret = (wav(name, v[20_000:][:length]) for name, v in zip("cs", voices, strict=True))
    try:
        hide(cover, secret, tmp_path / "out.wav", model=model)
    except StegvoxError:
        assert not (tmp_path / "out.wav").exists()
    else:
        assert reveal(tmp_path / "out.wav", tmp_path / "back.wav").seconds == length / 16_000


@pytest.mark.parametrize("length", [0, 10, 8_192, 8_500, 96_000])
@pytest.mark.parametrize("gain", [0, 1])
def test_an_ordinary_recording_holds_nothing(voices, wav, tmp_path, length, gain):
    with pytest.raises(NothingFoundError, match="nothing found"):
        reveal(wav("plain", voices[0][:length] * gain), tmp_path / "back.wav")
    assert not (tmp_path / "back.wav").exists()


@pytest.mark.parametrize("model", TARGETS)
def test_a_carrier_cut_short_says_what_was_lost(pair, wav, tmp_path, model):
    hide(*pair, tmp_path / "whole.wav", model=model)
    cut = wav("cut", soundfile.read(tmp_path / "whole.wav", frames=48_000, dtype="int16")[0])
    revealed = reveal(cut, tmp_path / "back.wav")
    assert revealed.seconds == 4 and revealed.lost_seconds == pytest.approx(1, abs=0.05)
    assert not soundfile.read(tmp_path / "back.wav")[0][49_000:].any()
