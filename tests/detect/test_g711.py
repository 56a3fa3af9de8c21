import subprocess
from dataclasses import replace

import numpy as np
import pytest

import stegvox
from stegvox.core.audio import to_pcm16
from stegvox.core.frames import Kind
from stegvox.data.g711_covers import varied_g711
from stegvox.data.varied import Corpus
from stegvox.detect.g711_features import AGREEMENT, describe_clips
from stegvox.detect.g711_pretraining import pretrain_g711
from stegvox.g711.companding import SAMPLE_OF, compress, to_stream
from stegvox.scanning.analysers.g711 import analysers
from stegvox.streams.track import Track


@pytest.fixture(scope="module")
def pcm(speech):
    return to_pcm16(speech)


def examined(stream, model=None):
    return analysers(model)[0].examine(Track("", frames=stream), 0.001)


@pytest.mark.parametrize("law", ["pcmu", "pcma"])
@pytest.mark.parametrize(("method", "rate"), [("g711-lsb", 0.2), ("g711-lsb", 1), ("g711-matching", 1)])
def test_scan_names_the_method_and_its_rate(pcm, tmp_path, law, method, rate):
    stego = stegvox.embed(to_stream(compress(pcm, law)), method=method, rate=rate, key="k", seed=0)
    stegvox.write_stream(stego, tmp_path / "call.wav")
    (result,) = stegvox.scan(tmp_path / "call.wav")
    assert (result.verdict, result.method) == ("stego", method) and result.rate == pytest.approx(
        rate, rel=0.3
    )


def test_a_burst_is_placed_in_time_across_lost_packets(pcm):
    cover = to_stream(compress(pcm, "pcmu"))
    fields = cover.fields.copy()
    fields[1200:1600] = stegvox.embed(cover, method="g711-lsb", rate=1, key="k", seed=0).fields[1200:1600]
    kinds = np.where(np.arange(2000) // 2 % 20 == 7, Kind.LOST, Kind.SPEECH).astype(np.uint8)
    (finding,) = examined(replace(cover, fields=fields, kinds=kinds)).findings
    assert [(each.start, each.end) for each in finding.segments] == [pytest.approx((12, 16), abs=1)]


def test_five_seconds_are_found_in_a_call_of_ten_minutes(pcm):
    cover = to_stream(compress(np.tile(pcm, 30), "pcma"))
    assert not examined(cover).findings
    burst = to_stream(cover.fields[30_050:30_550].ravel())
    cover.fields[30_050:30_550] = stegvox.embed(burst, method="g711-lsb", rate=1, key="k", seed=0).fields
    (finding,) = examined(cover).findings
    assert finding.method == "g711-lsb"
    assert [(each.start, each.end) for each in finding.segments] == [pytest.approx((300.5, 305.5), abs=1)]


def robbed(fields):
    fields[::6] = fields[::6] & ~1 | np.resize([1, 0], len(fields[::6])) ^ fields[::6] >> 7 & 1
    return fields


@pytest.mark.parametrize(
    "line",
    [
        lambda pcm: compress(pcm, "pcma"),
        lambda pcm: compress(SAMPLE_OF[compress(pcm, "pcma")], "pcmu"),
        lambda pcm: compress(SAMPLE_OF[compress(pcm, "pcmu")], "pcma"),
        lambda pcm: compress((SAMPLE_OF[compress(pcm, "pcmu")] * 0.7).astype(np.int16), "pcmu"),
        lambda pcm: robbed(compress(pcm, "pcmu")),
        lambda pcm: compress(pcm[:9000], "pcmu"),
        lambda pcm: compress(0 * pcm, "pcmu"),
        lambda pcm: compress(np.resize(np.array([0, -1], np.int16), len(pcm)), "pcma"),
    ],
)
def test_honest_lines_and_silence_are_judged_clean(pcm, line):
    examination = examined(to_stream(line(pcm)))
    assert not examination.findings and examination.shortfall is None


def test_another_encoder_is_clean_and_a_text_in_its_lowest_bits_is_not(program, speech_file, tmp_path):
    subprocess.run(
        [program("ffmpeg"), "-v", "error", "-i", speech_file, "-f", "alaw", tmp_path / "a.al"], check=True
    )
    codes = np.fromfile(tmp_path / "a.al", np.uint8)
    bits = np.unpackbits(np.frombuffer(b"Meet me at the usual place. " * 200, np.uint8))
    codes[: len(bits)] = codes[: len(bits)] & 254 | bits
    codes.tofile(tmp_path / "b.al")
    assert [result.verdict for result in stegvox.scan(tmp_path)] == ["clean", "stego"]


def test_agreement_is_a_standard_score_on_clean_speech_and_rises_with_replacement(pcm):
    def score(fields):
        blocks = describe_clips(fields.reshape(1, -1, 80))[0][0]
        loud = (fields & 255).reshape(-1, 160).std(axis=1) > 8
        return blocks[loud, AGREEMENT].sum() / np.sqrt(loud.sum())

    cover = compress(pcm, "pcma")
    assert abs(score(cover)) < 3 and score(cover ^ (np.random.default_rng(0).random(len(cover)) < 0.05)) > 6


def test_varied_calls_keep_to_one_law_and_repeat_under_a_seed(speech):
    for seed in range(40):
        one, again = (varied_g711(Corpus([speech], []), 8000, np.random.default_rng(seed)) for _ in range(2))
        assert np.array_equal(one, again) and one.dtype == np.int16 and set(one >> 8) in ({0}, {1})


def test_it_trains_on_a_data_set_alone_or_in_a_federation_and_scan_uses_the_model(calls, pcm, tmp_path):
    for number, path in enumerate(sorted(calls.iterdir())[:12]):
        stegvox.write_stream(
            to_stream(compress(stegvox.decode(stegvox.read_stream(path)), "pcmu")), tmp_path / f"{number}.ul"
        )
    clips = stegvox.build_dataset(tmp_path, methods=["g711-lsb"], rates=[1])
    detector = stegvox.train(clips, model="g711net", epochs=4)
    assert stegvox.evaluate(detector, clips).auc > 0.95
    stego = stegvox.embed(to_stream(compress(pcm, "pcmu")), method="g711-lsb", rate=1, key="k", seed=0)
    assert (
        examined(stego, detector).surprise > examined(to_stream(compress(pcm, "pcmu")), detector).surprise + 2
    )
    shared = stegvox.simulate(
        [clips[site::3] for site in range(3)], model="g711net", start="g711net", rounds=1
    )
    assert examined(stego, shared).findings


def test_the_recipe_gives_a_calibrated_model(speech_file, tmp_path):
    (other := tmp_path / "other.wav").write_bytes(speech_file.read_bytes())
    pretrain_g711([speech_file, other], out=tmp_path / "model", rounds=1, covers=10)
    assert len(stegvox.load_detector(tmp_path / "model").calibration.responsive_channels) >= 3
