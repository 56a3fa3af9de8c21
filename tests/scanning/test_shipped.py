"""The shipped detector, on streams that it was not trained on."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import stegvox
from stegvox.core.errors import StegvoxError
from stegvox.core.frames import Kind
from stegvox.data import signals
from stegvox.detect.detector import shipped_path
from stegvox.detect.steady_sounds import steady_frames
from stegvox.detect.steps import examine
from stegvox.g729.encoder import encode_samples
from stegvox.g729.frames import Stream
from stegvox.scanning.analysers import all_analysers
from stegvox.scanning.judging import judge_track
from stegvox.streams.track import Track

TIME = np.arange(160_000) / 8000


@pytest.fixture(scope="module")
def detector():
    return stegvox.load_detector("codecnet")


@pytest.fixture(scope="module")
def verdict_on(detector):
    return lambda stream: judge_track(Track("call", frames=stream), all_analysers(detector))


def test_the_weights_are_small():
    assert shipped_path("codecnet").stat().st_size <= 2_000_000


@pytest.mark.parametrize(
    ("method", "rate"), [("cnv-substitute", 0.2), ("cnv", 0.5), ("cnv", 1), ("pulse-lsb", 1)]
)
def test_a_method_is_found_and_named_with_its_rate(speech_file, verdict_on, method, rate):
    result = verdict_on(stegvox.embed(speech_file, method=method, rate=rate, key="unseen", seed=0))
    assert (result.verdict, result.method) == ("stego", method)
    assert result.rate == pytest.approx(rate, rel=0.4)


def test_a_burst_in_a_long_call_is_placed(prompts, verdict_on):
    fields = prompts.fields[:60_000].copy()
    assert verdict_on(Stream.of_speech(fields)).verdict == "clean"
    fields[30_000:30_500] = stegvox.embed(
        Stream.of_speech(fields[30_000:30_500]), method="cnv", rate=1, key="k", seed=0
    ).fields
    (segment,) = verdict_on(Stream.of_speech(fields)).segments
    assert (segment.start, segment.end) == pytest.approx((300, 305), abs=1)


@pytest.mark.parametrize(
    "samples",
    [
        0 * TIME,
        0.2 * np.sin(2 * np.pi * 1000 * TIME),
        0.1 * (np.sin(2 * np.pi * 440 * TIME) + np.sin(2 * np.pi * 480 * TIME)) * (TIME % 6 < 2),
        0.2 * (np.sin(2 * np.pi * 770 * TIME) + np.sin(2 * np.pi * 1336 * TIME)) * (TIME % 0.2 < 0.1),
        np.random.default_rng(0).normal(0, 0.003, len(TIME)),
    ],
    ids=["silence", "tone", "ringing", "dtmf", "hiss"],
)
def test_sounds_that_are_not_speech_are_not_flagged(verdict_on, samples):
    result = verdict_on(encode_samples(samples.astype(np.float32)))
    assert result.verdict != "stego"
    assert 0 <= result.score <= 1


def test_looping_a_prompt_adds_no_evidence(prompts, verdict_on):
    once, looped = (
        verdict_on(Stream.of_speech(np.tile(prompts.fields[:400], (times, 1)))) for times in (1, 100)
    )
    assert looped.verdict == "clean"
    assert looped.score == pytest.approx(once.score, abs=0.05)


def test_too_little_speech_is_inconclusive(prompts, verdict_on):
    short, enough = (verdict_on(Stream.of_speech(prompts.fields[:frames])) for frames in (99, 100))
    assert (short.verdict, short.score) == ("inconclusive", None)
    assert "second" in short.reason
    assert enough.score is not None


def test_evidence_does_not_depend_on_where_a_long_stream_is_cut(prompts, detector):
    fields = prompts.fields[:3500]
    whole = detector.evidence(fields[None])[0].reshape(-1, 25, 5).mean(axis=1)
    undiscounted = replace(detector, calibration=None)
    np.testing.assert_allclose(examine(undiscounted, Stream.of_speech(fields)).evidence, whole, atol=1e-3)


def test_what_lies_across_a_gap_changes_nothing(prompts, detector):
    kinds = np.where(np.arange(401) == 200, Kind.LOST, Kind.SPEECH).astype(np.uint8)
    one, other = prompts.fields[:401], np.concatenate([prompts.fields[:201], prompts.fields[900:1100]])
    first, second = (
        examine(detector, Stream(fields, kinds, np.arange(401))).evidence[:8] for fields in (one, other)
    )
    np.testing.assert_allclose(first, second, atol=1e-4)


def test_a_file_without_the_needed_fields_says_so(prompts, tmp_path):
    np.savetxt(tmp_path / "three.txt", prompts.fields[:300, 1:4], "%d")
    with pytest.raises(StegvoxError, match=r"three\.txt: the codecnet model needs L0,P1"):
        list(stegvox.scan(tmp_path / "three.txt"))


def test_calibration_moves_the_threshold_to_a_sites_own_traffic(calls, tmp_path):
    """Here the site's "clean" calls all look like stego, as a strange encoder's might."""
    (site := tmp_path / "site").mkdir()
    for seed, call in enumerate(sorted(calls.iterdir())):
        stegvox.write_stream(
            stegvox.embed(call, method="cnv-substitute", rate=0.15, key="k", seed=seed), site / call.name
        )
    assert {result.verdict for result in stegvox.scan(site)} == {"stego"}
    stegvox.calibrate(site, out=tmp_path / "model")
    assert sum(result.verdict == "stego" for result in stegvox.scan(site, model=tmp_path / "model")) <= 1
    stegvox.write_stream(
        stegvox.embed(call, method="cnv-substitute", rate=0.8, key="k"), tmp_path / "heavy.g729"
    )
    assert next(stegvox.scan(tmp_path / "heavy.g729", model=tmp_path / "model")).verdict == "stego"
    with pytest.raises(StegvoxError, match="at least 20"):
        stegvox.calibrate(call)


def test_scanning_and_embedding_never_import_torch(calls):
    program = (
        "import stegvox, sys; list(stegvox.scan(sys.argv[1])); stegvox.embed; print('torch' in sys.modules)"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", program, calls / "call-00.g729"], text=True)
        == "False\n"
    )


def test_a_model_that_never_met_loss_gives_no_verdict_on_scraps(prompts, detector):
    kinds = np.where(np.arange(3000) % 5 == 4, Kind.LOST, Kind.SPEECH).astype(np.uint8)
    scraps = Track("call", frames=Stream(prompts.fields[:3000], kinds, np.arange(3000)))
    assert judge_track(scraps, all_analysers(detector)).verdict == "clean"
    result = judge_track(scraps, all_analysers(replace(detector, training={"how": "central"})))
    assert (result.verdict, result.score is None) == ("inconclusive", False)


def test_tones_of_any_pitch_are_not_flagged_and_speech_is_no_tone(prompts, verdict_on):
    random = np.random.default_rng(7)
    streams = [encode_samples((0.1 * signals.tones(40_000, random)).astype(np.float32)) for _ in range(40)]
    assert "stego" not in {verdict_on(stream).verdict for stream in streams}
    audible = stegvox.decode(prompts).reshape(-1, 80).std(axis=1) > 30
    assert steady_frames(prompts.fields)[audible].mean() < 0.06  # a silent window can take in a word's edge


def test_real_equipments_silence_is_clean_and_still_shows_heavy_embedding(test_data, verdict_on):
    paths = sorted(test_data.glob("streams/innovaphone/*_silence.g729"))
    assert [result.verdict for result in stegvox.scan(paths)] == ["clean"] * 5
    stego = stegvox.embed(paths[1], method="cnv-substitute", rate=0.5, key="k", seed=0)
    assert verdict_on(stego).verdict == "stego"


def test_a_long_stream_gives_the_same_steps_in_blocks_as_in_one_piece(prompts, monkeypatch):
    fields = np.concatenate([prompts.fields[:9000], prompts.fields[2000:3000]])  # the end is a repeat
    kinds = np.where(np.random.default_rng(0).random(len(fields)) < 0.002, Kind.LOST, Kind.SPEECH).astype(
        np.uint8
    )
    stream, detector = Stream(fields, kinds, np.arange(len(fields))), stegvox.load_detector("codecnet")
    whole = examine(detector, stream)
    monkeypatch.setattr("stegvox.detect.steps._BLOCK_ROWS", 440)
    in_blocks = examine(detector, stream)
    assert np.array_equal(in_blocks.starts, whole.starts) and 85 < len(whole) * whole.seconds < 91
    np.testing.assert_allclose(in_blocks.evidence, whole.evidence, atol=1e-3)
