"""hide and reveal on the kinds of file that people have."""

import subprocess
import tracemalloc

import numpy as np
import pytest
import soundfile

from stegvox.core.errors import NothingFoundError, StegvoxError
from tests.hiding.keyed import hide, reveal
from tests.hiding.measure import snr, stoi

TARGETS = {
    "faint": (36, 12),
    "clear": (32, 30),
    "robust": (21.5, 8),
    "paper": (5, 1),
}  # carrier and secret SNR
OURS = ["faint", "clear", "robust"]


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
    assert stoi(pair[1], back) >= {"faint": 0.98, "clear": 0.98, "robust": 0.9, "paper": 0.4}[model]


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


@pytest.mark.parametrize("model", OURS)
def test_a_stereo_secret_stays_stereo_where_it_fits(voices, wav, trip, model):
    secret = wav("secret", np.column_stack([voices[1][16_000:40_001], voices[0][50_000:74_001]]))
    _, back, hidden = trip(wav("cover", voices[0]), secret, model)
    assert hidden.channels == 2 and snr(secret, back) >= TARGETS[model][1]


@pytest.mark.parametrize("model", TARGETS)
def test_a_stereo_secret_that_does_not_fit_comes_back_in_mono(voices, wav, trip, model):
    speech = voices[1][:90_001]
    _, back, hidden = trip(
        wav("cover", voices[0]), wav("secret", np.column_stack([speech, 0 * speech])), model
    )
    assert hidden.channels == 1 and snr(wav("mono", speech / 2), back) >= TARGETS[model][1]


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
        (1e-3, None, 1, "cover.wav: is too quiet"),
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
    with pytest.raises(StegvoxError, match=r"whistle.wav: 100% .* above 4.5 kHz.*--model faint would work"):
        hide(pair[0], whistle, tmp_path / "out.wav", model="robust")


@pytest.mark.parametrize(
    ("model", "refused", "taken"),
    [("faint", 700, 2_000), ("clear", 200, 2_000), ("robust", 8_300, 8_500), ("paper", 100, 2_000)],
)
def test_the_shortest_files(voices, wav, tmp_path, model, refused, taken):
    def pair(length):
        return (wav(name, v[20_000:][:length]) for name, v in zip("cs", voices, strict=True))

    for length in (2, refused):
        with pytest.raises(StegvoxError, match=r"too short|at least 0.53 s"):
            hide(*pair(length), tmp_path / "out.wav", model=model)
        assert not (tmp_path / "out.wav").exists()
    hide(*pair(taken), tmp_path / "out.wav", model=model)
    assert reveal(tmp_path / "out.wav", tmp_path / "back.wav").seconds == taken / 16_000


@pytest.mark.parametrize("model", TARGETS)
def test_a_cover_that_opens_in_silence_is_not_taken_for_a_finer_lattice(test_data, trip, model):
    assert (
        trip(test_data / "cases/hide/cover.wav", test_data / "cases/hide/secret.wav", model)[2].seconds == 5
    )


def test_faint_leaves_silence_silent_and_follows_the_cover(voices, wav, trip):
    loud = voices[0][16_000:48_000]
    cover = wav("cover", np.concatenate([np.zeros(16_384), loud, loud / 30]))
    before, after = (
        soundfile.read(path)[0]
        for path in (cover, trip(cover, wav("secret", voices[1][:64_000]), "faint")[0])
    )
    noise = after - before
    assert not noise[:16_384].any() and noise[17_000:48_000].std() > 3 * noise[49_000:].std()
    spectrum = np.abs(np.fft.rfft(noise[17_000:49_000])) ** 2
    assert spectrum[:2_000].mean() > 3 * spectrum[-4_000:].mean()


@pytest.mark.parametrize(
    ("suffix", "rate", "channels"), [(".mp3", 16_000, 1), (".m4a", 44_100, 2), (".opus", 8_000, 1)]
)
def test_robust_writes_compressed_files(voices, wav, program, tmp_path, suffix, rate, channels):
    cover, secret = wav("cover", np.column_stack([voices[0]] * channels), rate), wav("secret", voices[1])
    hidden = hide(cover, secret, carrier := tmp_path / f"carrier{suffix}", model="robust")
    probe = [
        program("ffprobe"),
        "-v",
        "error",
        "-show_entries",
        "stream=codec_name",
        "-of",
        "csv=p=0",
        carrier,
    ]
    assert subprocess.check_output(probe, text=True).strip() == {".m4a": "aac"}.get(suffix, suffix[1:])
    reveal(carrier, tmp_path / "back.wav")
    assert stoi(secret, tmp_path / "back.wav") > 0.85 and hidden.carrier_snr_db > 18


def test_faint_takes_a_quiet_secret_on_a_large_offset(voices, wav, trip):
    back = trip(wav("cover", voices[0]), wav("secret", voices[1] / 10 + 0.2), "faint")[1]
    assert stoi(wav("speech", voices[1] / 10), back) > 0.95


def test_no_output_replaces_an_input(pair, tmp_path):
    before = pair[0].read_bytes()
    for command, files in [(hide, [*pair, pair[0]]), (hide, [*pair, pair[1]]), (reveal, [pair[0], pair[0]])]:
        with pytest.raises(StegvoxError, match="is also an input"):
            command(*files, force=True)
    assert pair[0].read_bytes() == before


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
    back, secret = (soundfile.read(path)[0] for path in (tmp_path / "back.wav", pair[1]))
    # `faint` puts more of the secret where the cover is louder.
    assert revealed.seconds == 4 and revealed.lost_seconds == pytest.approx(
        1, abs=0.7 if model == "faint" else 0.1
    )
    kept = round((4 - revealed.lost_seconds) * 16_000)
    # `robust` spreads each second's symbols over all of it, so a second that was cut still gives something.
    assert model == "robust" or not back[kept + 1_500 :].any()
    assert np.corrcoef(back[:kept], secret[:kept])[0, 1] > 0.6
