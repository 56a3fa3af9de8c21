import json
from dataclasses import replace

import numpy as np
import pytest
import soundfile

import stegvox
from stegvox.amr.frames import MODES
from stegvox.core.errors import StegvoxError
from stegvox.core.frames import Kind
from stegvox.data.build import build_dataset
from stegvox.detect import amr_pretraining
from stegvox.detect.detector import DEFAULT_MODELS, load_detector, open_graph
from stegvox.detect.front_ends import find_front_end
from stegvox.detect.metrics import evaluate
from stegvox.detect.models.network import build_network
from stegvox.detect.training import train
from stegvox.federate.simulation import simulate
from tests.amr.covers import encoded

SHIPPED = ["amr-12.2", "amr-wb-12.65", "amr-wb-23.85"]


def scanned(stream, folder, suffix=".amr", **options):
    stegvox.write_stream(stream, path := folder / f"call{suffix}", force=True)
    (result,) = stegvox.scan(path, **options)
    return result


@pytest.fixture(scope="module")
def paused(speech):
    """Speech, and eight seconds of a quiet room."""
    room = np.random.default_rng(0).normal(0, 0.001, 64_000).astype(np.float32)
    return np.concatenate([speech[:24_000], room, speech[24_000:]])


@pytest.fixture(scope="module")
def clips(speech, tmp_path_factory):
    folder = tmp_path_factory.mktemp("speakers")
    for number, part in enumerate(speech.reshape(10, -1)):
        soundfile.write(folder / f"{number}.wav", part, 8000)
    return build_dataset(folder, methods=["pulse-xor"], rates=[1], seconds=0.5)


@pytest.mark.parametrize("codec", SHIPPED)
def test_scan_clears_a_cover_and_names_each_method(codec, speech, tmp_path):
    cover = encoded(speech, codec, 15)
    result = scanned(cover, tmp_path)
    assert result.verdict == "clean" and {codec, "amr-frames"} <= set(result.examined)
    for method in ("cnv-substitute", "pulse-xor", "lag-parity"):
        result = scanned(stegvox.embed(cover, method=method, rate=1, key="k", seed=0), tmp_path)
        # On a finished stream, pulse-xor is much like overwriting the pulses' low bits, which has no name.
        is_overwrite = (method, result.method, result.findings[0].fields[0]) == ("pulse-xor", None, "pulse")
        assert result.verdict == "stego" and (result.method == method or is_overwrite)
        assert len(result.findings[0].why) < 160


def test_a_call_with_silence_loss_and_changes_of_mode_is_judged_honestly(paused, tmp_path):
    call = encoded(paused, "amr-12.2", 20, dtx=True)
    lost = np.where(call.is_speech & (np.arange(1000) % 37 == 0), np.uint8(Kind.LOST), call.kinds)
    stored = np.where((lost == Kind.LOST)[:, None], np.uint8(15 << 3 | 4), call.stored)
    assert scanned(replace(call, kinds=lost, stored=stored), tmp_path, ".pcap").verdict == "clean"
    adapting = encoded(paused, "amr-12.2", 20, frame_types=np.where(np.arange(1000) < 700, 7, 2))
    result = scanned(adapting, tmp_path)
    assert (result.verdict, result.reason) == ("inconclusive", "6.0 s of it could not be examined")
    assert scanned(encoded(paused, "amr-5.9", 20, dtx=True), tmp_path).verdict == "unsupported"


@pytest.mark.parametrize("codec", ["amr-5.9", "amr-12.2", "amr-wb-8.85"])
@pytest.mark.parametrize("suffix", [".amr", ".pcap"])
def test_padding_bits_are_flagged_only_if_they_vary(codec, suffix, speech, tmp_path):
    stream = encoded(speech, codec, 3)
    last = stream.band.sizes[MODES[codec].frame_type] - 1
    stream.stored[:, last] |= 1
    assert not scanned(stream, tmp_path, suffix).findings
    stream.stored[:, last] ^= np.random.default_rng(0).integers(2, size=150, dtype=np.uint8)
    assert [found.fields for found in scanned(stream, tmp_path, suffix).findings] == [("padding bits",)]


@pytest.mark.parametrize("codec", ["amr-7.4", "amr-wb-15.85"])
def test_silence_descriptors_are_flagged_if_replaced_or_too_many(codec, paused, tmp_path):
    stream, random = encoded(paused, codec, 14, dtx=True), np.random.default_rng(0)
    assert not scanned(stream, tmp_path).findings
    descriptors, stored = np.flatnonzero(stream.kinds == Kind.SID), stream.stored.copy()
    stored[descriptors, 1:5] = random.integers(256, size=(len(descriptors), 4))
    (finding,) = scanned(replace(stream, stored=stored), tmp_path).findings
    assert "no steady background" in finding.why and 3 < finding.segments[0].start < 7

    stored, unsent = stream.stored.copy(), stream.kinds == Kind.NOT_SENT
    stored[unsent] = stored[descriptors[descriptors.searchsorted(np.flatnonzero(unsent)) - 1]]
    kinds = np.where(unsent, np.uint8(Kind.SID), stream.kinds)
    assert not scanned(replace(stream, stored=stored, kinds=kinds), tmp_path).findings
    stored[unsent, 1] = random.integers(256, size=unsent.sum())
    (finding,) = scanned(replace(stream, stored=stored, kinds=kinds), tmp_path).findings
    assert "far sooner" in finding.why


def test_stego_from_another_encoder_is_found_and_real_recordings_are_not(test_data):
    def flagged(paths):
        return [result.verdict == "stego" for result in stegvox.scan(paths, false_alarm_rate=0.01)]

    for name in ("pulse-xor-50", "pulse-sum-100", "lag-parity-100"):
        assert np.mean(flagged(sorted((test_data / "amr/embedded" / name).iterdir())[::3])) > 0.8
    calls = json.loads((test_data / "calls/expected.json").read_text())
    amr = [test_data / "calls" / name for name, call in calls.items() if "amr" in call["streams"][0]["codec"]]
    results = list(stegvox.scan([test_data / "amr/files", test_data / "amr/embedded/clean", *amr]))
    assert len(results) > 40 and not [result for result in results if result.verdict == "stego"]


@pytest.mark.parametrize("codec", SHIPPED)
def test_the_integer_runner_agrees_with_the_graph_on_any_bits(codec, speech):
    detector, fields = load_detector(DEFAULT_MODELS[codec]), encoded(speech, codec, 3).fields
    fields[60:63] = -1
    noise = np.random.default_rng(0).integers(
        2 ** np.array(MODES[codec].schema.field_bits), size=fields.shape
    )
    inputs = np.stack([fields, noise.astype(np.int16)])
    expected = open_graph(detector.graph)(*find_front_end(detector.shape.front_end)(inputs))
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(detector.evidence(inputs), expected, atol=0.1, rtol=0.02)


@pytest.mark.parametrize("model", ["drcm", "fcem", "rnn-sm", "amrnet"])
def test_each_detector_trains_on_a_modes_own_fields(model, clips, tmp_path):
    train(clips, model=model, epochs=1, out=tmp_path / "model")
    detector = load_detector(tmp_path / "model", model=model)
    assert detector.shape.codec == "amr-12.2" and detector.shape.fields == clips.known_fields
    assert np.ptp(detector.log_odds(clips.inputs)) > 0 and evaluate(detector, clips).clips == len(clips)


def test_a_network_refuses_a_codec_that_it_cannot_read(clips):
    with pytest.raises(StegvoxError, match=r"holds amr-12\.2 clips, but codecnet reads g729"):
        train(clips, model="codecnet")
    with pytest.raises(StegvoxError, match=r"amrnet cannot read amr-5\.9"):
        build_network("amrnet@amr-5.9", 50, seed=0)


def test_a_federation_tunes_the_shipped_detector(clips):
    detector = simulate(clips, start=DEFAULT_MODELS["amr-12.2"], clients=3, rounds=1)
    assert detector.shape.codec == "amr-12.2" and evaluate(detector, clips).auc > 0.9


def test_calibration_follows_a_sites_own_calls(speech, tmp_path):
    for number in range(32):
        stegvox.write_stream(encoded(speech * 0.95**number, "amr-12.2", 20), tmp_path / f"{number}.amr")
    shipped = load_detector(DEFAULT_MODELS["amr-12.2"])
    own = stegvox.calibrate(tmp_path, model=shipped)
    assert own.training["recalibrated_on"]["streams"] == 32
    assert own.calibration.tail[0].mean() < shipped.calibration.tail[0].mean()


def test_the_recipe_gives_a_calibrated_model_for_any_parsed_mode(speech, tmp_path, monkeypatch):
    monkeypatch.setattr(amr_pretraining, "_CLIPS_PER_ROUND", 8)
    monkeypatch.setattr(amr_pretraining, "_CALL_FRAMES", (1200,))
    for number, part in enumerate(speech.reshape(2, -1)):
        soundfile.write(tmp_path / f"{number}.wav", part, 8000)
    files, codec = sorted(tmp_path.glob("*.wav")), "amr-wb-14.25"
    model = amr_pretraining.pretrain_amr(files, codec=codec, out=tmp_path / "model", rounds=1, covers=10)
    cover = encoded(speech, codec)
    assert scanned(cover, tmp_path).verdict == "unsupported"
    assert codec in scanned(cover, tmp_path, model=model).examined
