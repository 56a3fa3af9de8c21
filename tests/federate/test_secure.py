import hashlib
import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stegvox.core.errors import StegvoxError
from stegvox.federate.secure.encoding import MAX_SITES, STATISTICS, UPDATES
from stegvox.federate.secure.scheme import SCHEMES, Key, aggregate, decrypt, encrypt, generate_keys

TAG = bytes(32)
each_scheme = pytest.mark.parametrize("scheme", SCHEMES)


def federation(scheme, sites=4):
    return generate_keys(scheme, sites, modulus_bits=256)


def shares_of(keys, vectors, bits=UPDATES.bits):
    pairs = zip(keys[1:], vectors, strict=True)
    return {f"s{key.party}": encrypt(key, TAG, vector, bits=bits) for key, vector in pairs}


def open_sum(key, shares, length, bits=UPDATES.bits):
    return decrypt(key, TAG, aggregate(key, shares, length=length, bits=bits), length=length, bits=bits)


def some_vectors(sites=4, length=50):
    return np.random.default_rng(0).integers(-(2**20), 2**20, (sites, length))


@given(
    counts=st.lists(st.integers(1, 10**7), min_size=3, max_size=9),
    length=st.integers(1, 40),
    spread=st.sampled_from([1e-6, 1e-2, UPDATES.limit]),
)
def test_both_schemes_give_the_weighted_mean_to_within_the_step(counts, length, spread):
    updates = np.random.default_rng(length).uniform(-spread, spread, (len(counts), length))
    encoded = [
        UPDATES.encode(u, weight=count / sum(counts)) for u, count in zip(updates, counts, strict=True)
    ]
    for scheme in SCHEMES:
        keys = federation(scheme, len(counts))
        total = open_sum(keys[0], shares_of(keys, encoded), length)
        assert np.array_equal(total, np.sum(encoded, axis=0))
    error = UPDATES.decode(total) - np.average(updates, axis=0, weights=counts)
    assert np.abs(error).max() <= len(counts) / 2 / UPDATES.scale  # half a step for each site


@each_scheme
@pytest.mark.parametrize("code", [UPDATES, STATISTICS])
def test_the_largest_values_of_the_most_sites_do_not_wrap(scheme, code):
    sites = MAX_SITES if scheme == "paillier" else 33
    keys = federation(scheme, sites)
    extremes = np.array([1, -1, 1, 1, -1, -1]) * code.limit
    for term in (code.encode(extremes, weight=1 / sites), code.encode_term(extremes / sites, sites=sites)):
        total = open_sum(keys[0], shares_of(keys, [term] * sites, code.bits), 6, code.bits)
        assert code.decode(total) == pytest.approx(extremes, rel=1e-5)


@pytest.mark.parametrize(
    ("value", "cause"), [(np.nan, "NaN"), (-np.inf, "NaN"), (64.0, "beyond"), (-1e30, "beyond")]
)
def test_a_value_that_cannot_be_encoded_is_refused_whatever_the_weight(value, cause):
    with pytest.raises(StegvoxError, match=cause):
        UPDATES.encode([0.0, value], weight=0.001)


def test_a_term_of_a_plain_sum_leaves_room_for_the_other_sites():
    with pytest.raises(StegvoxError, match="beyond"):
        STATISTICS.encode_term([STATISTICS.limit / 3], sites=4)


@each_scheme
def test_no_smaller_set_of_shares_decrypts(scheme):
    keys = federation(scheme)
    shares = shares_of(keys, some_vectors())
    for size in (1, 2, 3):
        for sites in itertools.combinations(shares, size):
            with pytest.raises(StegvoxError, match="do not decrypt"):
                open_sum(keys[0], {site: shares[site] for site in sites}, 50)


@each_scheme
@pytest.mark.parametrize("fault", ["other tag", "other federation", "repeated share", "no coordinator key"])
def test_shares_that_do_not_belong_together_do_not_decrypt(scheme, fault):
    keys, vectors = federation(scheme), some_vectors()
    shares = shares_of(keys, vectors)
    shares["s2"] = {
        "other tag": encrypt(keys[2], b"x" * 32, vectors[1], bits=UPDATES.bits),
        "other federation": encrypt(federation(scheme)[2], TAG, vectors[1], bits=UPDATES.bits),
        "repeated share": shares["s1"],
    }.get(fault, shares["s2"])
    with pytest.raises(StegvoxError, match="do not decrypt"):
        open_sum(keys[1 if fault == "no coordinator key" else 0], shares, 50)


@each_scheme
@given(place=st.floats(0, 1, exclude_max=True), cut=st.booleans())
def test_a_damaged_share_is_refused_by_name(scheme, place, cut):
    keys = federation(scheme)
    shares = shares_of(keys, some_vectors())
    damaged = bytearray(shares["s3"])
    at = int(place * len(damaged))
    damaged[at] ^= 1
    shares["s3"] = bytes(damaged[:at] if cut else damaged)
    with pytest.raises(StegvoxError, match="site s3: its share is damaged"):
        open_sum(keys[0], shares, 50)


@each_scheme
def test_a_share_of_zeros_looks_random_and_repeats_no_block(scheme):
    share = encrypt(federation(scheme)[1], TAG, np.zeros(4000, np.int64), bits=UPDATES.bits)
    assert np.unpackbits(np.frombuffer(share, np.uint8)).mean() == pytest.approx(0.5, abs=0.01)
    pieces = [share[at : at + 16] for at in range(0, len(share), 16)]
    assert len(set(pieces)) == len(pieces)


@each_scheme
def test_a_group_is_summed_whole_and_never_with_fewer_than_three(scheme):
    own, *keys = federation(scheme, 5)
    vectors, group = some_vectors(5), [1, 3, 4, 5]
    shares = {str(at): encrypt(keys[at - 1], TAG, vectors[at - 1], bits=28, members=group) for at in group}

    def opened(summed, claimed):
        total = aggregate(own, {str(at): shares[str(at)] for at in summed}, length=50, bits=28)
        return decrypt(own, TAG, total, length=50, bits=28, members=claimed)

    assert np.array_equal(opened(group, group), vectors[np.subtract(group, 1)].sum(axis=0))
    for claimed in (group, group[:3], None):
        with pytest.raises(StegvoxError, match="do not decrypt"):
            opened(group[:3], claimed)
    for members in ([1, 3], [1, 3, 3], [3, 4, 5], [0, 1, 3]):
        with pytest.raises(StegvoxError, match=r"at least 3|cannot form"):
            encrypt(keys[0], TAG, vectors[0], bits=28, members=members)


def test_paillier_ciphertexts_follow_the_published_formula():
    key = generate_keys("paillier", 3, modulus_bits=512)[1]
    streams = key.pair_streams(TAG, [1, 2, 3])
    modulus = int.from_bytes(key.public)
    exponent = sum(sign * int.from_bytes(stream.update(bytes(128))) for sign, stream in streams)
    hashed = int.from_bytes(hashlib.shake_256(b"stegvox paillier " + TAG + bytes(8)).digest(144))
    expected = (1 + (5 - 7 * 2**28) * modulus) * pow(hashed, exponent, modulus**2) % modulus**2
    assert modulus.bit_length() == 512
    assert encrypt(key, TAG, np.array([5, -7]), bits=28)[:128] == expected.to_bytes(128)


@each_scheme
def test_two_sites_are_refused(scheme):
    with pytest.raises(StegvoxError, match="at least 3 sites"):
        federation(scheme, 2)


@each_scheme
def test_a_key_survives_storage_and_does_not_print_its_secret(scheme):
    key = federation(scheme)[1]
    assert Key.from_json(key.to_json()) == key
    assert repr(key) == f"Key(scheme={scheme!r}, party=1, sites=4)"
