import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stegvox
from stegvox.core.audio import to_pcm16
from stegvox.core.frames import Kind
from stegvox.embedding import fountain
from stegvox.g711.companding import compress, to_stream
from stegvox.g729.frames import Stream

CASES = [("cnv-substitute", 0.5), ("cnv+pms", 0.3), ("g711-lsb", 0.02), ("g711-lsb-sequential", 0.05)]


@pytest.fixture(scope="module")
def cover_for(prompts, speech):
    g711 = to_stream(compress(to_pcm16(speech), "pcmu"))
    return lambda method: (
        g711 if method.startswith(("g711", "zero")) else Stream.of_speech(prompts.fields[:2000])
    )


def capacity(cover, **options):
    with pytest.raises(stegvox.StegvoxError, match="does not fit") as refusal:
        stegvox.embed(cover, message=bytes(100_000), key="k", **options)
    return int(re.search(r"is (\d+) bytes", str(refusal.value))[1])


def filled(cover, method, rate):
    options = {"method": method, "rate": rate, "error_correction": True}
    message = np.random.default_rng(0).bytes(capacity(cover, **options))
    return message, stegvox.embed(cover, message=message, key="k", **options)


def losing(stream, lost):
    """As a capture shows it: the frames' places are known, but not what came before the first."""
    kinds = np.where(lost, Kind.LOST, Kind.SPEECH).astype(np.uint8)[lost.argmin() :]
    fields = np.where(lost[:, None], 0, stream.fields)[lost.argmin() :]
    return replace(stream, fields=fields, kinds=kinds, positions=np.arange(len(kinds)))


@pytest.mark.parametrize(("method", "rate"), CASES)
def test_a_full_message_survives_lost_packets_and_has_60_percent_of_the_capacity(cover_for, method, rate):
    message, stego = filled(cover := cover_for(method), method, rate)
    assert len(message) >= 0.6 * capacity(cover, method=method, rate=rate)
    lost = np.repeat(np.random.default_rng(1).random(1000) < 0.05, 2)
    lost[:4] = lost[700:800] = True
    assert stegvox.extract(losing(stego, lost), key="k") == message


@pytest.mark.parametrize(("method", "rate"), [*CASES[:3], ("g711-adaptive", 0.02)])
@pytest.mark.parametrize("start", [0, 700])
def test_a_second_cut_out_without_a_trace_is_found(cover_for, method, rate, start):
    message, stego = filled(cover_for(method), method, rate)
    fields = np.delete(stego.fields, slice(start, start + 100), axis=0)
    cut = replace(stego, fields=fields, kinds=stego.kinds[100:], positions=stego.positions[:-100])
    assert stegvox.extract(cut, key="k", method=method) == message


def test_a_short_message_at_the_default_rate_survives_a_late_start(cover_for):
    stego = stegvox.embed(cover_for("g711"), method="g711-lsb", message=b"hi", key="k", error_correction=True)
    assert stegvox.extract(losing(stego, np.arange(2000) < 300), key="k", method="g711-lsb") == b"hi"


def test_too_much_loss_gives_no_message_and_says_why(cover_for):
    _, stego = filled(cover_for("cnv"), "cnv-substitute", 0.5)
    with pytest.raises(stegvox.NothingFoundError, match="packets were lost"):
        stegvox.extract(losing(stego, np.arange(2000) % 3 == 1), key="k")


@given(st.binary(min_size=24, max_size=400), st.integers(0, 2**32))
def test_any_slightly_larger_set_of_a_fountain_restores_its_message(message, seed):
    slots = np.arange(16 * len(message) + 200)
    bits = fountain.encode(message, slots, np.uint64(seed))
    kept = np.flatnonzero(np.random.default_rng(seed).random(len(slots)) < 0.7)
    decoded = fountain.decode(bits[kept], kept, np.full(len(kept), seed, np.uint64))
    assert any(padded[: len(message)] == message for padded in decoded)
