"""Holding the packets of open streams, on disk when they outgrow memory."""

import tempfile
import weakref
from typing import NamedTuple

import numpy as np

from stegvox.capture.octets import Integers, Octets, Table, join_tables
from stegvox.capture.rtp import PACKET
from stegvox.core.errors import StegvoxError

RUN_BYTES = 20_000_000
_FILE_BYTES = 256_000_000


class _File:
    """It lasts for as long as a run in it is wanted."""

    def __init__(self) -> None:
        self._file, self.size = tempfile.SpooledTemporaryFile(RUN_BYTES), 0  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def append(self, content: bytes | memoryview) -> int:
        start = self._file.seek(self.size)
        try:
            self.size += self._file.write(content)
        except OSError as error:
            raise StegvoxError(
                f"{tempfile.gettempdir()}: cannot hold the packets of the open calls ({error.strerror}); "
                "set TMPDIR to a folder with more room"
            ) from error
        return start

    def read(self, start: int, size: int) -> bytes:
        self._file.seek(start)
        return self._file.read(size)


class _Waiting(NamedTuple):
    """A block's packets, whose bytes lie at `starts` in `octets`."""

    serials: Integers
    packets: Table
    octets: Octets
    starts: Integers


class _Run:
    """Packets sorted by stream: their table, then their bytes. `rows` and `places` bound each stream's."""

    def __init__(self, file: _File, blocks: list[_Waiting]) -> None:
        serials = np.concatenate([block.serials for block in blocks])
        order = np.argsort(serials, kind="stable")
        serials, packets = serials[order], join_tables([block.packets for block in blocks]).take(order)
        bounds = np.r_[np.flatnonzero(np.diff(serials, prepend=-1)), len(serials)]
        ends = np.cumsum(packets["length"], dtype=np.int64)
        self.serials, self.wanted = serials[bounds[:-1]], len(bounds) - 1
        self.rows, self.places = bounds.astype(np.int32), np.r_[0, ends][bounds].astype(np.int32)
        content, places = np.empty(ends[-1], np.uint8), np.empty_like(ends)
        places[order] = ends - packets["length"]
        for block in blocks:
            own, places = np.split(places, [len(block.starts)])
            block.octets.copy(block.starts, block.packets["length"], content, own)
        self._file, self._table_at = file, file.append(packets.view(np.uint8).data)
        self._content_at = file.append(content.data)

    def read(self, index: int) -> tuple[bytes, bytes]:
        (first, last), (start, end) = (
            self.rows[index : index + 2].tolist(),
            self.places[index : index + 2].tolist(),
        )
        table = self._file.read(self._table_at + first * PACKET.itemsize, (last - first) * PACKET.itemsize)
        return table, self._file.read(self._content_at + start, end - start)


Pieces = list[tuple[_Run, int]]


class Spool:
    """A stream is read back as a piece of each run. Its serial number names it."""

    def __init__(self) -> None:
        self._file = _File()
        self._runs: list[_Run] = []
        self._waiting: list[_Waiting] = []

    def add(self, serials: Integers, packets: Table, octets: Octets, starts: Integers) -> None:
        if len(serials):
            self._waiting.append(_Waiting(serials, packets, octets, starts))
        if sum(block.octets.size for block in self._waiting) > RUN_BYTES:
            self._write_run()

    def _write_run(self) -> None:
        if self._file.size > _FILE_BYTES:
            self._file = _File()
        blocks, self._waiting = self._waiting, []
        self._runs.append(_Run(self._file, blocks))

    def find(self, serials: list[int], *, release: bool) -> dict[int, Pieces]:
        """Where these streams lie. Once released, their room is free when the pieces are dropped."""
        if self._waiting and serials:
            self._write_run()
        found: dict[int, Pieces] = {serial: [] for serial in serials}
        wanted = np.array(serials, np.int64)
        for run in self._runs if serials else ():
            indices = np.minimum(run.serials.searchsorted(wanted), len(run.serials) - 1)
            held = run.serials[indices] == wanted
            for serial, index in zip(wanted[held].tolist(), indices[held].tolist(), strict=True):
                found[serial].append((run, index))
            run.wanted -= release * int(held.sum())
        self._runs = [run for run in self._runs if run.wanted]
        return found


def read_pieces(pieces: Pieces) -> tuple[Table, Octets, Integers]:
    """The packets, their bytes, and where each starts in those."""
    tables, contents = zip(*(run.read(index) for run, index in pieces), strict=True)
    packets = np.frombuffer(b"".join(tables), PACKET)
    return packets, Octets(*contents), np.cumsum(packets["length"], dtype=np.int64) - packets["length"]
