"""The shipped detector, on streams that it was not trained on."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import stegvox
from stegvox.core.errors import StegvoxError
from stegvox.core.frames import Kind
from stegvox.data import signals
from stegvox.detect.detector import shipped_path
from stegvox.detect.steady_sounds import steady_frames
from stegvox.detect.steps import examine
from stegvox.g729.analysis import analyse
from stegvox.g729.encoder import Style, encode_analysis, encode_samples
from stegvox.g729.frames import Stream, unpack
from stegvox.scanning.analysers import all_analysers
from stegvox.scanning.judging import judge_track
from stegvox.streams.track import Track

FIRST = Path(__file__).parents[1] / "stored/codecnet-1.safetensors"
TIME = np.arange(160_000) / 8000


@pytest.fixture(scope="module")
def detector():
    return stegvox.load_detector("codecnet")


@pytest.fixture(scope="module")
def verdict_on(detector):
    return lambda stream: judge_track(Track("call", frames=stream), all_analysers(detector))


def test_the_weights_are_small():
    assert shipped_path("codecnet").stat().st_size <= 2_500_000


@pytest.mark.parametrize(
    ("method", "rate"),
    [("cnv-substitute", 0.2), ("cnv", 0.5), ("cnv", 1), ("pulse-lsb", 1), ("pms", 1), ("pms-fraction", 0.5)],
)
def test_a_method_is_found_and_named_with_its_rate(speech_file, verdict_on, method, rate):
    result = verdict_on(stegvox.embed(speech_file, method=method, rate=rate, key="unseen", seed=0))
    assert (result.verdict, result.method) == ("stego", method)
    assert (
        rate / 2 < result.rate < 2 * rate
    )  # studio speech shows more than the speech that it was measured on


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
    whole = detector.evidence(fields[None])[0].reshape(-1, 25, detector.shape.channels).mean(axis=1)
    # The excitation that is rebuilt from a cut takes a moment to settle.
    assert abs(examine(detector, Stream.of_speech(fields)).evidence - whole).mean() < 0.005


def test_what_lies_across_a_gap_changes_next_to_nothing(prompts, detector):
    kinds = np.where(np.arange(401) == 200, Kind.LOST, Kind.SPEECH).astype(np.uint8)
    one, other = prompts.fields[:401], np.concatenate([prompts.fields[:201], prompts.fields[900:1100]])
    first, second = (
        examine(detector, Stream(fields, kinds, np.arange(401))).evidence[:8] for fields in (one, other)
    )
    np.testing.assert_allclose(first[:4], second[:4], atol=0.01)
    assert abs(first - second).mean() < 0.05  # only the trust in a steady sound looks across


def test_a_file_without_the_needed_fields_says_so(prompts, tmp_path):
    np.savetxt(tmp_path / "three.txt", prompts.fields[:300, 1:4], "%d")
    with pytest.raises(StegvoxError, match=r"three\.txt: the codecnet model needs L0,P1"):
        list(stegvox.scan(tmp_path / "three.txt"))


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
    result = judge_track(
        scraps, all_analysers(replace(stegvox.load_detector(FIRST), training={"how": "central"}))
    )
    assert (result.verdict, result.score is None) == ("inconclusive", False)


@pytest.mark.parametrize("sound", [signals.tones, signals.modem, signals.hum])
def test_tones_modems_and_hums_are_not_flagged_alone_or_in_pauses(speech, verdict_on, sound):
    random = np.random.default_rng(7)
    talk = [speech[:40_000] * (TIME[:40_000] < seconds) for seconds in (0, 2)]
    samples = [talk[turn % 2] + 0.02 * sound(40_000, random) for turn in range(30)]
    assert "stego" not in {verdict_on(encode_samples(one.astype(np.float32))).verdict for one in samples}


def test_speech_is_no_steady_sound(prompts):
    audible = stegvox.decode(prompts).reshape(-1, 80).std(axis=1) > 30
    assert steady_frames(prompts.fields)[audible].mean() < 0.06  # a silent window can take in a word's edge


def test_a_mains_buzz_in_the_pauses_is_clean(test_data):
    assert next(stegvox.scan(test_data / "cases/clean/mains-buzz-50hz.g729")).verdict == "clean"


def test_another_authors_pitch_embedder_is_found(test_data):
    def flagged(folder):
        return sum(
            result.verdict == "stego" for result in stegvox.scan(test_data / "g729/stegcoder" / folder)
        )

    assert (flagged("clean"), flagged("pitch-50")) == (0, 23)


@pytest.mark.parametrize(
    ("bits", "field"), [("L0", "L0"), ("GA", "GA1"), ("GB", "GB1"), ("S.0.1.2.3", "S1"), ("P2", "P2")]
)
def test_overwritten_bits_are_traced_to_their_field_and_given_no_name(prompts, verdict_on, bits, field):
    cover = Stream.of_speech(prompts.fields[:3000])
    result = verdict_on(stegvox.embed(cover, method=f"overwrite:{bits}", rate=0.5, key="k", seed=0))
    assert (result.verdict, result.method) == ("stego", None)
    first = result.findings[0].fields[
        : 4 if field == "S1" else 1
    ]  # signs and places disturb each other alike
    assert field in first and field in result.findings[0].why


def test_replaced_frames_are_not_taken_for_a_method(prompts, verdict_on):
    random, fields = np.random.default_rng(0), prompts.fields[:2000].copy()
    replaced = np.repeat(random.random(1000) < 0.1, 2)
    fields[replaced] = unpack(random.integers(256, size=(replaced.sum(), 10), dtype=np.uint8))
    found = [
        finding for finding in verdict_on(Stream.of_speech(fields)).findings if finding.analyser == "g729"
    ]
    assert [finding.method for finding in found] == [None]


def test_a_call_that_changes_encoder_is_clean(speech, prompts, verdict_on):
    thorough = encode_analysis(analyse(speech), style=Style(0.6, thorough_pitch=True)).fields
    joined = np.concatenate([thorough[:1000], prompts.fields[3000:6000], thorough[1000:]])
    assert verdict_on(Stream.of_speech(joined)).verdict == "clean"


def test_even_odds_are_near_the_middle_for_clips_of_a_second(calls):
    metrics = stegvox.evaluate(
        "codecnet", stegvox.build_dataset(calls, methods=["cnv-substitute"], rates=[0.2])
    )
    assert metrics.fpr < 0.1 and metrics.fnr < 0.1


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
    assert abs(in_blocks.evidence - whole.evidence).mean() < 0.005
