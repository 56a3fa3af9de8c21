"""The `waveform` detector, from its data set to `scan`."""

import json

import numpy as np
import pytest
import soundfile

from stegvox.core.audio import measure_audio, to_pcm16
from stegvox.core.errors import StegvoxError
from stegvox.data.clips import COVER, save_dataset
from stegvox.detect.detector import load_detector
from stegvox.detect.training import train
from stegvox.hiding.dataset import METHODS, build_pcm_dataset
from stegvox.hiding.lsb import hide_lsb
from stegvox.hiding.sender import hide
from stegvox.scanning.analysers.audio import WaveformAnalyser
from stegvox.scanning.judging import judge_track
from stegvox.scanning.scanner import scan
from stegvox.streams.track import Track


def scan_pcm(path, detector):
    return next(scan(path, model=detector))


def judge_pcm(path, detector):
    return judge_track(Track(str(path), audio=measure_audio(path)), [WaveformAnalyser(detector)])


@pytest.fixture(scope="module")
def detector():
    return load_detector("waveform")


@pytest.fixture(scope="module")
def clips(test_data):
    speech = sorted((test_data / "speech/en/test").iterdir())[:12]
    return build_pcm_dataset(speech, methods=METHODS, pairs=100, noise=test_data / "noise")


def test_a_data_set_pairs_each_cover_with_its_carrier(clips):
    covers, carriers = clips[~clips.is_stego], clips[clips.is_stego]
    assert covers.inputs.shape == carriers.inputs.shape == (100, 16_000)
    assert set(clips.methods) == {COVER, *METHODS} and len(set(clips.sources)) == 12
    assert (covers.sources == carriers.sources).all()
    change = np.square(carriers.inputs - covers.inputs.astype(float)).mean(1)
    assert change.all() and np.median(change / covers.inputs.var(1)) < 0.01


def test_the_shipped_weights_tell_the_pairs_apart(clips, detector):
    assert np.mean((detector.log_odds(clips.inputs) > 0) == clips.is_stego) > 0.85


def test_it_trains_and_federates_like_the_others(clips, cli, tmp_path):
    losses = train(clips, model="waveform", epochs=4).training["losses"]
    assert losses[-1] < losses[0]
    save_dataset(clips, tmp_path / "clips")
    out = tmp_path / "model"
    cli(
        "federate",
        "simulate",
        tmp_path / "clips",
        "--clients",
        3,
        "--model",
        "waveform",
        "--rounds",
        1,
        "--out",
        out,
    )
    assert load_detector(out).shape.codec == "pcm"


def test_codec_methods_are_refused(test_data):
    with pytest.raises(StegvoxError, match="cannot be mixed"):
        build_pcm_dataset(test_data / "speech/en/test", methods=["clear", "cnv"])


@pytest.mark.parametrize("model", ["clear", "robust", "paper"])
def test_a_carrier_is_found_with_and_without_its_header(voices, wav, detector, tmp_path, model):
    # A cover with quiet pauses. In a noisier one, only the header would give `clear` away.
    hide(
        wav("cover", voices[1][:64_000]),
        wav("secret", voices[0][:64_000]),
        tmp_path / "carrier.wav",
        model=model,
        no_key=True,
    )
    alone, result = (judge(tmp_path / "carrier.wav", detector) for judge in (judge_pcm, scan_pcm))
    assert (alone.verdict, alone.method) == (result.verdict, result.method) == ("stego", model)
    assert any("4.0 s" in found.why for found in result.findings)


def test_a_header_settles_what_noise_would_hide(pair, wav, detector, tmp_path):
    noise = wav("noise", np.random.default_rng(0).normal(0, 0.1, 64_000))
    hide(noise, pair[1], tmp_path / "carrier.wav", model="clear", no_key=True)
    assert scan_pcm(tmp_path / "carrier.wav", detector).method == "clear"


def test_low_bits_replaced_in_one_channel_for_a_while(voices, detector, tmp_path):
    cover = to_pcm16(np.tile(voices[0], 3))
    carrier = cover.copy()
    carrier[96_000:192_000] = hide_lsb(cover[:96_000], voices[1] / np.abs(voices[1]).max(), 4)
    soundfile.write(tmp_path / "a.flac", np.column_stack([cover, carrier]), 16_000)
    result = scan_pcm(tmp_path / "a.flac", detector)
    assert (result.verdict, result.method) == ("stego", "lsb")
    assert [(segment.start, segment.end) for segment in result.segments] == [(6, 12)]


@pytest.mark.parametrize(("gain", "length"), [(1, 8_000), (0, 96_000), (1, 0)])
def test_what_was_not_examined_is_not_called_clean(voices, wav, detector, gain, length):
    assert scan_pcm(wav("little", voices[0][:length] * gain), detector).verdict == "inconclusive"


def test_scan_takes_audio_files(cli, pair, tmp_path):
    hide(*pair, tmp_path / "carrier.wav", model="robust", no_key=True)
    lines = cli("scan", "--json", *pair, tmp_path / "carrier.wav", status=1).stdout.splitlines()
    found = {line["file"]: (line["verdict"], line["method"]) for line in map(json.loads, lines)}
    assert found == {
        **dict.fromkeys(map(str, pair), ("clean", None)),
        str(tmp_path / "carrier.wav"): ("stego", "robust"),
    }
