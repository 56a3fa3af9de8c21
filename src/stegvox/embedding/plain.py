"""A message with no error correction: a keyed mark in the first symbols that carry, then the coder's."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from stegvox.core.frames import Mask
from stegvox.embedding.carrier import RATES, Carrier, below
from stegvox.embedding.coders import NO_SYMBOL, Bits
from stegvox.embedding.method import Change, Positions, spelled

_MARK_BITS = 32


def capacity(carriers: Sequence[Carrier], rate: float) -> int:
    """In bits."""
    return sum(_capacity(carrier, _places(carrier, _carrying(carrier, rate)), rate) for carrier in carriers)


def write(
    carriers: Sequence[Carrier], rate: float, sealed: bytes, random: np.random.Generator
) -> Iterator[Change]:
    """The methods take the message in turn, and random bits fill what it leaves."""
    waiting = np.unpackbits(np.frombuffer(sealed, np.uint8))
    for carrier in carriers:
        method, carrying = carrier.method, _carrying(carrier, rate)
        places = _places(carrier, carrying)
        message = random.integers(2, size=_capacity(carrier, places, rate), dtype=np.int8)
        message[: len(waiting)], waiting = waiting[: len(message)], waiting[len(message) :]
        bits = spelled(
            method, carrier.source, carrier.symbols, places[_MARK_BITS:], message, rate, carrier.key
        )
        bits.ravel()[places[:_MARK_BITS]] = _marks(carrier)[RATES.index(rate), : len(places)]
        yield Change(method, carrying, bits, carrier.key)


def read(carriers: Iterable[Carrier], rates: Sequence[float]) -> Iterator[tuple[Carrier, bytes]]:
    """What might be a sealed message, for each rate at which some of the carriers bear their mark."""
    marked: dict[float, list[Carrier]] = {}
    for carrier in carriers:
        for rate in _marked_rates(carrier, rates):
            marked.setdefault(rate, []).append(carrier)
    for rate, found in marked.items():
        parts = [
            _decoded(carrier, rate) for carrier in sorted(found, key=lambda carrier: carrier.method.name)
        ]
        yield found[0], np.packbits(np.concatenate(parts)).tobytes()


def _decoded(carrier: Carrier, rate: float) -> Bits:
    coder, body = carrier.method.coder, _places(carrier, _carrying(carrier, rate))[_MARK_BITS:]
    return coder.decode(carrier.symbols.ravel()[body][coder.order(len(body))], rate, carrier.key)


def _marks(carrier: Carrier) -> Bits:
    marks = np.unpackbits(carrier.key.stream(b"marks", len(RATES) * _MARK_BITS // 8))
    return marks.view(np.int8).reshape(len(RATES), _MARK_BITS)


def _marked_rates(carrier: Carrier, rates: Sequence[float]) -> Iterator[float]:
    marks, symbols = dict(zip(RATES, _marks(carrier), strict=True)), carrier.symbols.ravel()
    for rate in rates:
        share = carrier.method.coder.share(rate)
        units = round(4 * _MARK_BITS / (1 if carrier.method.in_order else share))
        while len(places := _places(carrier, _carrying(carrier, rate, units))) < _MARK_BITS:
            if units >= len(carrier.symbols):
                return  # a lower rate has fewer still
            units *= 16
        if np.array_equal(symbols[places[:_MARK_BITS]], marks[rate]):
            yield rate


def _carrying(carrier: Carrier, rate: float, units: int | None = None) -> Mask:
    """Of all the units, or of the first `units`."""
    share, total = carrier.method.coder.share(rate), len(carrier.symbols)
    if carrier.method.in_order:
        carrying = np.arange(min(units or total, total)) < share * total
    else:
        carrying = below(carrier.own_draws[:units], share)
    carrying[carrier.reserved[carrier.reserved < len(carrying)]] = False
    return carrying


def _places(carrier: Carrier, carrying: Mask) -> Positions:
    return np.flatnonzero(carrying[:, None] & (carrier.symbols[: len(carrying)] != NO_SYMBOL))


def _capacity(carrier: Carrier, places: Positions, rate: float) -> int:
    return carrier.method.coder.capacity(max(len(places) - _MARK_BITS, 0), rate)
