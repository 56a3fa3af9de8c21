"""What `robust` survives."""

import subprocess

import numpy as np
import pytest
import soundfile

from stegvox.core.errors import NothingFoundError, StegvoxError
from stegvox.hiding.channels import CHANNELS, FFMPEG_CHANNELS
from tests.hiding.keyed import hide, reveal
from tests.hiding.measure import snr, stoi

LEAST_STOI = {
    "noise -40 dB": 0.85,
    "gain -6 dB": 0.9,
    "gain +6 dB": 0.85,
    "resampled": 0.9,
    "cropped": 0.85,
    "MP3 128k": 0.9,
    "MP3 64k": 0.85,
    "Opus 64k": 0.85,
}


@pytest.mark.parametrize("channel", LEAST_STOI)
def test_the_studys_channels(pair, program, tmp_path, channel):
    if channel in FFMPEG_CHANNELS:
        program("ffmpeg")
    sent, received, back = (tmp_path / f"{name}.wav" for name in ("sent", "received", "back"))
    hide(*pair, sent, model="robust")
    CHANNELS[channel](sent, received, np.random.default_rng(0))
    assert sent.read_bytes() != received.read_bytes()
    reveal(received, back)
    assert stoi(pair[1], back) >= LEAST_STOI[channel]


def test_the_noise_is_as_loud_as_its_name_says(pair, tmp_path):
    CHANNELS["noise -40 dB"](pair[0], tmp_path / "noisy.wav", np.random.default_rng(0))
    assert snr(pair[0], tmp_path / "noisy.wav") == pytest.approx(40, abs=0.1)


@pytest.mark.parametrize(
    ("rate", "name", "arguments"),
    [
        (16_000, "a.mp3", "-b:a 128k"),
        (16_000, "a.wav", "-af adelay=777S,volume=-0.37"),
        (16_000, "a.flac", "-af aresample=44100,atrim=start_sample=5001"),
        (44_100, "a.wav", "-af atrim=start_sample=12345 -ar 16000 -ac 1"),
        (8_000, "a.wav", "-af atrim=start_sample=1,volume=0.7"),
    ],
)
def test_files_edited_with_ffmpeg(voices, wav, program, tmp_path, rate, name, arguments):
    cover = np.column_stack([voices[0]] * (2 if rate > 16_000 else 1))
    secret = wav("secret", voices[1])
    hide(wav("cover", cover, rate), secret, tmp_path / "sent.wav", model="robust")
    command = [program("ffmpeg"), "-v", "error", "-i", "sent.wav", *arguments.split(), name]
    subprocess.run(command, cwd=tmp_path, check=True)
    reveal(tmp_path / name, tmp_path / "back.wav")
    assert stoi(secret, tmp_path / "back.wav") >= 0.85


@pytest.mark.parametrize("hiss", [0, 0.3])
def test_a_cropped_secret_stays_in_place(voices, wav, tmp_path, hiss):
    cover = np.tile(voices[0], 4)
    cover += np.random.default_rng(0).normal(0, hiss * cover.std(), len(cover))
    secret = np.tile(voices[1], 4)
    hide(wav("cover", cover), wav("secret", secret), tmp_path / "sent.wav", model="robust")
    cropped = wav("cropped", soundfile.read(tmp_path / "sent.wav", start=100_003)[0] / 2)
    assert reveal(cropped, tmp_path / "back.wav").lost_seconds == pytest.approx(6.25, abs=0.1)
    back = soundfile.read(tmp_path / "back.wav")[0]
    assert not back[:98_000].any()
    assert snr(wav("kept", secret[115_000:]), wav("got", back[115_000:])) > 8


def test_cropping_off_the_whole_secret_finds_nothing(voices, wav, tmp_path):
    hide(wav("cover", voices[0]), wav("secret", voices[1][:32_000]), tmp_path / "sent.wav", model="robust")
    with pytest.raises(NothingFoundError, match="cut off"):
        reveal(wav("end", soundfile.read(tmp_path / "sent.wav", start=48_000)[0]), tmp_path / "back.wav")


@pytest.mark.parametrize("channels", [1, 2])
def test_a_raised_gain_that_clips_is_mended(voices, wav, tmp_path, channels):
    cover = np.column_stack([voices[0] * 0.5 / np.quantile(np.abs(voices[0]), 0.998)] * channels)
    secret = wav("secret", voices[1])
    hide(wav("cover", cover.clip(-1, 1)), secret, tmp_path / "sent.wav", model="robust")
    reveal(wav("loud", (2 * soundfile.read(tmp_path / "sent.wav")[0]).clip(-1, 1)), tmp_path / "back.wav")
    assert stoi(secret, tmp_path / "back.wav") >= 0.93


@pytest.mark.parametrize("channel", ["gain -6 dB", "noise -40 dB", "resampled", "MP3 128k"])
@pytest.mark.parametrize("model", ["faint", "clear"])
def test_an_edited_lossless_carrier_is_refused(voices, wav, program, tmp_path, channel, model):
    program("ffmpeg")
    sent, received = tmp_path / "sent.wav", tmp_path / "received.wav"
    hide(wav("cover", np.pad(voices[1], (2_000, 0))), wav("secret", voices[0]), sent, model=model)
    CHANNELS[channel](sent, received, np.random.default_rng(0))
    with pytest.raises(StegvoxError, match=r"edited or compressed|nothing found"):
        reveal(received, tmp_path / "back.wav")
    assert not (tmp_path / "back.wav").exists()


def test_a_bleep_in_a_clear_carrier_costs_only_its_surroundings(pair, wav, tmp_path):
    hide(*pair, tmp_path / "sent.wav", model="clear")
    samples = soundfile.read(tmp_path / "sent.wav", dtype="int16")[0]
    samples[30_000:33_000] = 1234
    assert reveal(wav("bleeped", samples), tmp_path / "back.wav").lost_seconds == pytest.approx(
        0.39, abs=0.01
    )
    back, secret = (soundfile.read(path)[0] for path in (tmp_path / "back.wav", pair[1]))
    assert not back[30_000:33_000].any()
    assert np.std((back - secret)[36_000:]) < 0.04 * np.std(secret[36_000:])


def test_a_bleep_in_a_faint_carrier_costs_only_its_records(pair, wav, tmp_path):
    hide(*pair, tmp_path / "sent.wav")
    samples = soundfile.read(tmp_path / "sent.wav", dtype="int16")[0]
    samples[26_000:27_000] = 1234
    lost = reveal(wav("bleeped", samples, subtype="PCM_24"), tmp_path / "back.wav").lost_seconds
    back, secret = (soundfile.read(path)[0] for path in (tmp_path / "back.wav", pair[1]))
    assert 0.2 < lost < 0.9 and np.mean(back == 0) * 4 > lost - 0.1
    assert np.std((back - secret)[48_000:]) < 0.2 * np.std(secret[48_000:])


def test_a_carrier_that_starts_late_in_a_recording_is_found(voices, wav, tmp_path):
    secret = wav("secret", voices[1])
    hide(wav("cover", voices[0]), secret, tmp_path / "sent.wav", model="robust")
    talk = np.tile(voices[1], 7)[:-777]
    reveal(
        wav("late", np.concatenate([talk, soundfile.read(tmp_path / "sent.wav")[0], talk])),
        tmp_path / "back.wav",
    )
    assert stoi(secret, tmp_path / "back.wav") > 0.97


def test_a_quiet_passage_after_a_loud_opening_is_read_at_the_right_stride(voices, wav, tmp_path):
    hiss = np.random.default_rng(0).normal(0, 0.1, 140_000)
    cover, secret = (
        np.concatenate([hiss, np.tile(voices[0], 2)]),
        wav("secret", np.resize(voices[1], 332_000)),
    )
    assert hide(wav("cover", cover), secret, tmp_path / "sent.wav", model="robust").secret_snr_db > 10
