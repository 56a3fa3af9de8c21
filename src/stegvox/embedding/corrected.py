"""A message that survives loss.

The key's choices follow each unit's place in time, so a lost packet only erases its own symbols, and a
fountain code restores them. One symbol in thirteen is a pilot that the key predicts. The pilots give the
rate, and find the place again after a cut that left no trace.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from stegvox.embedding import fountain, pilots
from stegvox.embedding.carrier import Carrier, below
from stegvox.embedding.coders import NO_SYMBOL, Bits
from stegvox.embedding.method import Change, Positions

_PILOTS_IN_256 = 20
_CODE_RATE, _SPARE_BITS = 0.8, 8
_LONGEST_PAUSES = 2**22  # in units, all together; a few packets can claim a hold of any length
_LUCKY_PILOTS = 20  # that may agree by chance above the true rate


class _Timeline:
    """A carrier's symbols by their place in time."""

    def __init__(self, carrier: Carrier, *, sent: bool, most_cut: int = 0) -> None:
        self.most_cut = most_cut
        self.carrier, self.method, self.width = carrier, carrier.method, carrier.width
        method, units = carrier.method, len(carrier.symbols)
        positions = method.cover_positions(carrier.source) if sent else method.positions(carrier.source)
        steps = (
            np.ones(units, np.int64) if positions is None else np.diff(positions, prepend=positions[:1] - 1)
        )
        if steps.sum() > 4 * units + _LONGEST_PAUSES // self.width:
            steps = steps.clip(max=4)
        self.times = steps.cumsum() - 1
        span = int(steps.sum())
        symbols = np.full((span, self.width), NO_SYMBOL, np.int8)
        symbols[self.times] = carrier.symbols
        self.symbols = symbols.ravel()
        self.draws = carrier.draws(span if sent else span + pilots.reach(span))
        self.roles = carrier.key.stream(b"pilots", len(self.draws) * self.width)
        self.seed = carrier.key.stream(b"fountain", 8).view("<u8")[0]

    @cached_property
    def _candidates(self) -> tuple[Positions, NDArray[np.uint32]]:
        places = np.flatnonzero(self.roles < _PILOTS_IN_256)
        return places, self.draws[places // self.width]

    def layout_rate(self, rate: float) -> float:
        """An in-order method is laid out in full, and stops early."""
        return 1 if self.method.in_order else rate

    def pilots(self, rate: float) -> tuple[Positions, Bits]:
        places, draws = self._candidates
        places = places[below(draws, self.layout_rate(rate))]
        return places, (self.roles[places] & 1).view(np.int8)

    def body(self, rate: float) -> Positions:
        chosen = below(self.draws, self.method.coder.share(self.layout_rate(rate))).repeat(self.width)
        chosen[self.pilots(rate)[0]] = False
        return np.flatnonzero(chosen)

    def stop(self, rate: float) -> int:
        """The first flat place that the sender leaves alone."""
        return round(len(self.draws) * rate if self.method.in_order else len(self.draws)) * self.width

    def whitening(self, slots: int) -> Bits:
        return np.unpackbits(self.carrier.key.stream(b"whitening", -(-slots // 8)), count=slots).view(np.int8)

    def carried(self, symbols: Bits, rate: float) -> Bits:
        """The fountain's bits in these flat symbols, with NO_SYMBOL for each that is missing."""
        body = self.body(rate)
        bits = self.method.coder.decode(symbols[body[body < len(symbols)]], rate, self.carrier.key)
        return np.where(bits == NO_SYMBOL, bits, bits ^ self.whitening(len(bits)))

    def aligned(self, rate: float) -> Bits | None:
        return pilots.align(self.symbols, self.width, *self.pilots(rate), self.most_cut)

    def likely_rates(self, rates: Sequence[float]) -> list[float]:
        """Pilots are in step at any rate up to the true one, and first go wrong just above it."""
        if self.method.in_order:
            return [1] if self.aligned(1) is not None else []
        if len(rates) == 1:
            return list(rates) if self.aligned(rates[0]) is not None else []
        likely: list[float] = []
        for rough in self._rough_rates():
            if (bounds := self._bounds(rough)) is not None:
                likely += [rate for rate in rates if bounds[0] <= rate <= bounds[1] and rate not in likely]
                if bounds[0] > rough:
                    break
        return likely

    def _rough_rates(self) -> list[float]:
        """Few pilots fit any rate but a very low one. More are needed where there are many cuts."""
        places, draws = self._candidates
        inside = places < len(self.symbols)
        present = np.sort(draws[inside][self.symbols[places[inside]] != NO_SYMBOL])
        counts = [60, 40, 27, 2 * pilots.LEAST_PILOTS, *(120 * 4**power for power in range(10))]
        rough = [(int(present[count - 1]) + 1) / 2**32 if count < len(present) else 1 for count in counts]
        return list(dict.fromkeys(rough))

    def _bounds(self, rough: float) -> tuple[float, float] | None:
        if (symbols := self.aligned(rough)) is None:
            return None
        places, draws = self._candidates
        seen = symbols[places] != NO_SYMBOL
        most = draws[seen & (symbols[places] != self.roles[places] & 1)].min(initial=2**32 - 1)
        agreed = np.sort(draws[seen & (draws < most)])
        if len(agreed) < pilots.LEAST_PILOTS:
            return None
        return agreed[-_LUCKY_PILOTS:][0] / 2**32, (int(most) + 1) / 2**32


def capacity(carriers: Sequence[Carrier], rate: float) -> int:
    """In bits."""
    bits = 0
    for line in (_Timeline(carrier, sent=True) for carrier in carriers):
        symbols, places = line.symbols[: line.stop(rate)], line.pilots(rate)[0]
        if np.count_nonzero(symbols[places[places < len(symbols)]] != NO_SYMBOL) < 2 * pilots.LEAST_PILOTS:
            return 0
        bits += int(np.count_nonzero(line.carried(symbols, rate) != NO_SYMBOL))
    return int(bits * _CODE_RATE) - _SPARE_BITS


def write(
    carriers: Sequence[Carrier], rate: float, sealed: bytes, random: np.random.Generator
) -> Iterator[Change]:
    """The code fills every symbol that carries, so a shorter message survives more."""
    for carrier in carriers:
        line, method = _Timeline(carrier, sent=True), carrier.method
        body, symbols = line.body(rate), line.symbols.copy()
        slots = method.coder.capacity(len(body), rate)
        message = fountain.encode(sealed, np.arange(slots), line.seed) ^ line.whitening(slots)
        costs = np.ones((len(line.draws), line.width), np.float32)
        if method.coder.needs_cover and (own := method.costs(carrier.source, carrier.key)) is not None:
            costs[line.times] = own
        symbols[body] = method.coder.encode(symbols[body], costs.ravel()[body], message, rate, carrier.key)
        places, values = line.pilots(rate)
        symbols[places] = values
        bits = np.where(
            carrier.symbols == NO_SYMBOL, carrier.symbols, symbols.reshape(-1, line.width)[line.times]
        )
        chosen = below(line.draws[line.times], method.coder.share(line.layout_rate(rate)))
        yield Change(method, chosen & (line.times * line.width < line.stop(rate)), bits, carrier.key)


def read(
    carriers: Iterable[Carrier], rates: Sequence[float], *, search: bool = True
) -> Iterator[tuple[Carrier, bytes]]:
    """What might be a sealed message. Each method that is in step adds its bits to those found before.

    Without the `search` for cuts it is far quicker to find nothing.
    """
    in_step: list[_Timeline] = []
    for carrier in carriers:
        if not carrier.symbols.size:
            continue
        line = _Timeline(carrier, sent=False, most_cut=pilots.MOST_UNITS_CUT * search)
        likely = line.likely_rates(rates)
        in_step += [line] * bool(likely)
        for rate in likely:
            parts = [part for each in in_step if (part := _received(each, rate)) is not None]
            if parts:
                for sealed in fountain.decode(*map(np.concatenate, zip(*parts, strict=True))):
                    yield carrier, sealed


def _received(line: _Timeline, rate: float) -> tuple[Bits, Positions, fountain.Words] | None:
    if (symbols := line.aligned(rate)) is None:
        return None
    bits = line.carried(symbols, rate)
    slots = np.flatnonzero(bits != NO_SYMBOL)
    return bits[slots], slots, np.full(len(slots), line.seed)
