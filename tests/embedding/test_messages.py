import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stegvox
from stegvox.core.errors import NothingFoundError, StegvoxError
from stegvox.core.frames import Kind
from stegvox.core.keys import Key
from stegvox.embedding.g729.partition import FORESTS, colours
from stegvox.embedding.message import seal, unseal
from stegvox.g729.frames import FIELD_NAMES, L1, Stream

METHODS = ["cnv", "cnv-substitute", "pms", "pulse-lsb"]
KEY = Key(bytes(32))


@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=3)
@given(
    rate=st.floats(0.15, 1),
    message=st.binary(max_size=12),
    key=st.sampled_from(["k", "clé"]),
    suffix=st.sampled_from([".g729", ".pcap"]),
)
def test_a_message_survives_a_written_file(speech_file, method, rate, message, key, suffix):
    path, options = speech_file.with_name(f"stego{suffix}"), {"method": method, "rate": rate, "key": key}
    stegvox.write_stream(stegvox.embed(speech_file, message=message, **options), path, force=True)
    assert stegvox.extract(path, **options) == stegvox.extract(path, key=key) == message


@pytest.mark.parametrize("method", METHODS)
def test_the_stated_capacity_is_exact(speech_file, method):
    options = {"method": method, "rate": 0.5, "key": "k"}
    with pytest.raises(StegvoxError, match="does not fit") as refusal:
        stegvox.embed(speech_file, message=bytes(10_000), **options)
    capacity = int(re.search(r"is (\d+) bytes", str(refusal.value))[1])
    full = np.random.default_rng(0).bytes(capacity)
    assert stegvox.extract(stegvox.embed(speech_file, message=full, **options), **options) == full
    with pytest.raises(StegvoxError, match="does not fit"):
        stegvox.embed(speech_file, message=full + b"!", **options)


@pytest.mark.parametrize("wrong", [{"key": "clé"}, {"rate": 0.4}, {"method": "pms"}])
def test_anything_but_the_right_settings_finds_no_message(speech_file, wrong):
    options = {"method": "cnv", "rate": 0.5, "key": "k"}
    stego = stegvox.embed(speech_file, message=b"hello", **options)
    with pytest.raises(NothingFoundError, match="no message found"):
        stegvox.extract(stego, **{**options, **wrong})


@pytest.mark.parametrize("method", ["cnv+pms", "pms+overwrite:GB+cnv-substitute", "overwrite:L3"])
def test_the_key_finds_every_method_of_a_mix(speech_file, method):
    stego = stegvox.embed(speech_file, method=method, message=bytes(150), key="k")
    assert stegvox.extract(stego, key="k") == bytes(150)


def test_overwrite_changes_only_the_chosen_bits(prompts):
    stego = stegvox.embed(prompts, method="overwrite:c1.0.3:GB", rate=1, key="k")
    changed = dict(zip(FIELD_NAMES, np.bitwise_or.reduce(stego.fields ^ prompts.fields), strict=True))
    assert {name: bits for name, bits in changed.items() if bits} == {"C1": 9, "GB1": 1, "GB2": 1}


@pytest.mark.parametrize(
    "method", ["cnv+cnv-substitute", "cnv+g711-lsb", "overwrite", "overwrite:GA1.3", "cnv+"]
)
def test_a_method_that_cannot_work_is_refused(prompts, method):
    with pytest.raises(StegvoxError, match=r"cannot be mixed|names no bits|no method"):
        stegvox.embed(prompts, method=method, rate=1, key="k")


def test_a_clean_stream_holds_no_message(prompts):
    with pytest.raises(NothingFoundError):
        stegvox.extract(prompts, method="cnv", rate=1, key="k")


@given(st.binary(max_size=40), st.integers(0, 10**6))
def test_any_changed_bit_loses_the_message_rather_than_garbling_it(message, place):
    sealed = bytearray(seal(message, KEY))
    assert unseal(bytes(sealed) + b"filler", KEY) == message
    sealed[place // 8 % len(sealed)] ^= 1 << place % 8
    assert unseal(bytes(sealed), KEY) is None


def test_equal_messages_do_not_look_equal():
    assert seal(b"same", KEY) != seal(b"same", KEY)


def test_the_partition_has_the_published_trees_and_the_key_colours_them():
    assert [len(set(forest.tree)) for forest in FORESTS.values()] == [30, 4, 7]
    for field, forest in FORESTS.items():
        assert np.all(colours(field, KEY) != colours(field, KEY)[forest.nearest])
    assert not np.array_equal(colours("L1", KEY), colours("L1", Key(b"1" * 32)))


def test_substitution_moves_half_of_the_carrying_indices_to_their_neighbours_and_nothing_else(prompts):
    stego = stegvox.embed(prompts, method="cnv-substitute", rate=0.2, key="k", seed=0).fields
    changed = stego != prompts.fields
    assert changed.mean(axis=0) == pytest.approx([0, 0.1, 0.1, 0.1, *[0] * 11], abs=0.005)
    assert not changed[:, 0].any() and not changed[:, 4:].any()
    moved = changed[:, L1]
    assert np.array_equal(stego[moved, L1], FORESTS["L1"].nearest[prompts.fields[moved, L1]])


@pytest.mark.parametrize("method", ["cnv", "cnv-substitute"])
def test_a_stream_with_pauses_carries_a_message(prompts, method, tmp_path):
    kinds = np.where(np.arange(1500) % 100 == 50, Kind.NOT_SENT, Kind.SPEECH).astype(np.uint8)
    options = {"method": method, "rate": 0.5, "key": "k"}
    stego = stegvox.embed(Stream(prompts.fields[:1500], kinds, np.arange(1500)), message=b"hello", **options)
    for name in ("out.g729", "out.pcap"):
        stegvox.write_stream(stego, tmp_path / name)
        assert stegvox.extract(tmp_path / name, **options) == b"hello"


@pytest.mark.parametrize("rate", [0, -0.1, 20, float("nan")])
def test_a_rate_outside_0_to_1_is_refused(prompts, rate):
    with pytest.raises(StegvoxError, match="not a share"):
        stegvox.embed(prompts, method="cnv", rate=rate, key="k")
