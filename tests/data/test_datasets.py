import os
import shutil
from collections import Counter

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

import stegvox
from stegvox.core.errors import StegvoxError
from stegvox.core.frames import Kind
from stegvox.data.clips import FILE_NAME, Clips, join
from stegvox.data.splits import split_sites, split_validation
from stegvox.g729.frames import Stream

SUBSTITUTE = {"methods": ["cnv-substitute"], "rates": [0.3]}


def test_pairs_differ_only_in_their_labelled_frames(calls):
    clips = stegvox.build_dataset(calls, **SUBSTITUTE)
    covers, stegos = clips[~clips.is_stego], clips[clips.is_stego]
    assert covers.inputs.shape == (630, 100, 15)
    assert np.array_equal(covers.sources, stegos.sources)
    changed = (covers.inputs != stegos.inputs).any(axis=2)
    assert not changed[~stegos.carrying].any()
    assert changed[stegos.carrying].mean() == pytest.approx(7 / 8, abs=0.02)
    assert stegos.carrying.mean() == pytest.approx(0.3, abs=0.01)


def test_the_seed_decides_the_file(calls, tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        stegvox.save_dataset(stegvox.build_dataset(calls, seed=seed, **SUBSTITUTE), tmp_path / name)
    a, b = ((tmp_path / name / FILE_NAME).read_bytes() for name in "ab")
    assert a == b
    assert not np.array_equal(*(stegvox.load_dataset(tmp_path / name).inputs for name in "ac"))


def test_methods_and_rates_are_mixed_evenly(calls):
    clips = stegvox.build_dataset(
        sorted(calls.iterdir())[:8], methods=["cnv", "pms"], rates=[0.25, 1], seconds=0.5
    )
    counts = Counter(zip(clips.methods, clips.rates, strict=True))
    assert counts == {
        ("cover", 0): 336,
        **{(method, rate): 84 for method in ("cnv", "pms") for rate in (0.25, 1)},
    }


def test_a_limit_on_pairs_is_shared_between_the_named_paths(calls, speech_file):
    clips = stegvox.build_dataset([calls, speech_file], pairs=30, **SUBSTITUTE)
    assert (len(clips), np.sum(clips.sources == str(speech_file))) == (60, 30)
    with pytest.raises(StegvoxError, match="gives 20 pairs"):
        stegvox.build_dataset(speech_file, pairs=21, **SUBSTITUTE)


def test_a_subfolder_is_one_speaker_and_transcripts_are_passed_over(calls, tmp_path):
    for number, call in enumerate(sorted(calls.iterdir())[:6]):
        (chapter := tmp_path / f"speaker-{number % 2}/chapter-{number}").mkdir(parents=True)
        shutil.copy(call, chapter)
        (chapter / "words.txt").write_text("WHAT WAS SAID IN THIS CHAPTER, AT SOME LENGTH")
    assert len(set(stegvox.build_dataset(tmp_path, **SUBSTITUTE).sources)) == 2
    assert len(set(stegvox.build_dataset(tmp_path, speaker_per_file=True, **SUBSTITUTE).sources)) == 6
    (tmp_path / "broken.wav").write_bytes(b"RIFF" + bytes(range(200)))
    with pytest.raises(StegvoxError, match=r"broken\.wav"):
        stegvox.build_dataset(tmp_path, **SUBSTITUTE)


def test_no_clip_spans_a_gap(prompts, tmp_path):
    kinds = np.where(np.arange(400) // 2 == 75, Kind.LOST, Kind.SPEECH).astype(np.uint8)
    stegvox.write_stream(Stream(prompts.fields[:400], kinds, np.arange(400)), tmp_path / "call.pcap")
    clips = stegvox.build_dataset(tmp_path, **SUBSTITUTE)
    expected = [prompts.fields[start : start + 100] for start in (0, 152, 252)]
    assert np.array_equal(clips.inputs[~clips.is_stego], expected)


def test_own_files_pair_up_by_name_and_keep_only_their_fields(prompts, tmp_path):
    for kind, name in (("cover", "Chinese{}.g729a"), ("stego", "chinese{}_stego.txt")):
        (tmp_path / kind).mkdir()
        for number in range(3):
            np.savetxt(tmp_path / kind / name.format(number), prompts.fields[:200, 1:4], "%d", delimiter="\t")
    clips = stegvox.import_dataset(tmp_path / "cover", tmp_path / "stego")
    assert Counter(zip(clips.sources, clips.is_stego, strict=True)) == {
        (f"chinese-{number}", stego): 2 for number in range(3) for stego in (False, True)
    }
    with pytest.raises(StegvoxError, match="codecnet needs L0,P1"):
        stegvox.train(clips, model="codecnet")


def pairs(sizes):
    return join(
        [
            Clips.alike(np.zeros((size, 1, 15), np.int16), source=str(source), method=method)
            for source, size in enumerate(sizes)
            for method in ("cover", "cnv")
        ]
    )


@given(st.lists(st.integers(1, 30), min_size=4, max_size=40), st.integers(0, 100))
def test_no_split_divides_a_source_or_loses_a_clip(sizes, seed):
    clips = pairs(sizes)
    for parts in (split_sites(clips, 4, seed=seed), split_validation(clips, seed=seed)):
        assert sum(len(set(part.sources)) for part in parts) == len(sizes)
        assert sum(map(len, parts)) == len(clips)
        assert all(part.is_stego.mean() == 0.5 for part in parts)


def test_too_few_speakers_to_split_is_an_error():
    with pytest.raises(StegvoxError, match="3 speakers"):
        split_sites(pairs([5, 5, 5]), 4, seed=0)


@pytest.mark.parametrize("seed", range(10))
def test_one_large_speaker_does_not_become_the_validation_set(seed):
    training, validation = split_validation(pairs([400, 60, 100, 80, 90, 90]), seed=seed)
    assert len(validation) <= 0.15 * (len(training) + len(validation))


def test_a_limit_on_pairs_keeps_the_first_clips_of_the_whole_set(speech_file):
    whole, few = (
        stegvox.build_dataset(speech_file, methods=["cnv"], rates=[0.5], pairs=n) for n in (None, 3)
    )
    assert np.array_equal(few.inputs, whole.inputs[[0, 1, 2, 20, 21, 22]])


def test_a_header_that_promises_too_much_costs_no_pairs(speech, speech_file, tmp_path):
    soundfile.write(tmp_path / "cut.mp3", np.tile(speech, 10), 8000)
    os.truncate(tmp_path / "cut.mp3", (tmp_path / "cut.mp3").stat().st_size // 70)
    assert soundfile.info(tmp_path / "cut.mp3").duration > 100
    shutil.copy(speech_file, tmp_path)
    assert len(stegvox.build_dataset(tmp_path, methods=["cnv"], rates=[0.5], pairs=18)) == 36
