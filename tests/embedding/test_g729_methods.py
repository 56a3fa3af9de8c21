"""What each G.729 method promises of its symbols, and of what it leaves alone."""

import numpy as np
import pytest

from stegvox.embedding.cover import Cover, decoded_samples
from stegvox.embedding.embedder import find_embedder
from stegvox.embedding.g729 import METHODS
from stegvox.embedding.method import random_change
from stegvox.g729.analysis import analyse
from stegvox.g729.encoder import ANNEX_A, Style
from stegvox.g729.frames import FIELD_BITS, L1, L3, P2, has_good_parity, pack
from stegvox.g729.lags import lag_thirds, whole_lags
from tests import bcg729

MAIN_BODY = Style(0.6, thorough_pitch=True, whole_numbers=True)


@pytest.fixture(scope="module")
def cover(speech):
    return Cover(analyse(speech[:48_000]))


def embedded(name, cover, rate):
    method = find_embedder(name)
    change = random_change(method, cover, rate, np.random.default_rng(0))
    return method.embed_all(cover, [change]), change


@pytest.mark.parametrize("style", [ANNEX_A, MAIN_BODY], ids=["annex-a", "main-body"])
@pytest.mark.parametrize("name", METHODS)
def test_the_symbols_come_back_from_valid_frames(cover, name, style):
    stego, (method, carrying, bits, key) = embedded(name, Cover(cover.source, style=style), 0.7)
    assert (bits[carrying] >= 0).sum() > 100
    assert np.array_equal(method.symbols(stego, key)[carrying], bits[carrying])
    assert np.all((stego.fields >= 0) & (stego.fields < np.exp2(FIELD_BITS)))
    assert has_good_parity(stego.fields).all()


@pytest.mark.parametrize("name", METHODS)
def test_another_decoder_still_hears_the_speech(cover, name):
    def levels(stream):
        return np.log10(bcg729.decode(pack(stream.fields)).reshape(-1, 400).std(axis=1) + 30)

    assert np.corrcoef(levels(cover.stream), levels(embedded(name, cover, 0.5)[0]))[0, 1] > 0.97


def test_fraction_keeps_the_whole_lags(cover):
    stego = embedded("fraction", cover, 1)[0].fields
    assert np.array_equal(whole_lags(stego), whole_lags(cover.stream.fields))
    assert np.mean(lag_thirds(stego) != lag_thirds(cover.stream.fields)) > 0.3


def test_pms_fraction_makes_half_of_the_fractions_zero(cover):
    assert np.mean(lag_thirds(embedded("pms-fraction", cover, 1)[0].fields)[:, 1] % 3 == 0) == pytest.approx(
        0.5, abs=0.06
    )


@pytest.mark.parametrize("name", ["cnv-matrix", "npp"])
def test_a_label_changes_at_most_one_index_of_the_first_frame(speech, name):
    """Later frames start from another memory, so only the first can be compared with its cover."""
    changes = []
    for start in range(8000, 40_000, 1000):
        cover = Cover(analyse(speech[start : start + 80]))
        stego, clean = embedded(name, cover, 1)[0].fields[0], cover.stream.fields[0]
        changes += [np.sum(stego[L1 : L3 + 1] != clean[L1 : L3 + 1])] * int(stego[0] == clean[0])
    assert max(changes) == 1


def test_adaptive_disturbs_the_speech_less_than_plain_substitution(cover):
    clean = decoded_samples(cover.stream)
    adaptive, plain = (
        np.square(decoded_samples(embedded(name, cover, 0.2)[0]) - clean).sum()
        for name in ("adaptive", "cnv-substitute")
    )
    assert adaptive < plain


def test_silence_leaves_loud_frames_alone(cover):
    changed = (embedded("silence", cover, 1)[0].fields != cover.stream.fields).any(axis=1)
    levels = decoded_samples(cover.stream).reshape(-1, 80).std(axis=1)
    assert np.median(levels[changed]) < np.median(levels[~changed]) / 10


def test_only_the_main_bodys_search_reaches_the_outermost_lags(cover):
    thorough = Cover(cover.source, style=MAIN_BODY).stream
    assert not np.isin(cover.stream.fields[:, P2], (0, 31)).any()
    assert np.isin(thorough.fields[:, P2], (0, 31)).any()
    ours, theirs = decoded_samples(thorough), bcg729.decode(pack(thorough.fields)) / 32768
    assert np.corrcoef(ours, theirs)[0, 1] > 0.95
