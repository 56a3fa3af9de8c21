"""Sorting a capture's packets by stream, on disk when they outgrow memory."""

import tempfile
from collections.abc import Iterator
from typing import IO

import numpy as np
from numpy.typing import NDArray

from stegvox.core.errors import StegvoxError
from stegvox.g729.frames import FRAME_BYTES
from stegvox.streams.capture.rtp import HEADER, Batch, Hashes, Table
from stegvox.streams.track import MAX_FRAMES

RUN_BYTES = 12_000_000
_MAX_PACKETS = MAX_FRAMES // 2
_PIECE = np.dtype(
    [
        ("stream", "u8"),
        ("first", "u4"),
        ("packets", "u4"),
        ("frames", "u4"),
        ("headers_at", "i8"),
        ("frames_at", "i8"),
    ]
)


class Spool:
    """Packets are written in runs, each sorted by stream. A stream is read back as a piece of each run."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._hashes: list[Hashes] = []
        self._batches: list[Batch] = []
        self._held_bytes = 0
        self._pieces: list[Table] = []

    def add(self, hashes: Hashes, batch: Batch) -> None:
        if len(hashes):
            self._hashes.append(hashes)
            self._batches.append(batch)
            self._held_bytes += hashes.nbytes + batch.headers.nbytes + batch.frames.nbytes
        if self._held_bytes > RUN_BYTES:
            self._write_run()

    def _write_run(self) -> None:
        streams, labels, counts = np.unique(
            np.concatenate(self._hashes), return_inverse=True, return_counts=True
        )
        labels = labels.astype(np.min_scalar_type(len(streams)))  # short integers get a radix sort
        run = Batch.join(self._batches).take(np.argsort(labels, kind="stable"))
        self._hashes, self._batches, self._held_bytes = [], [], 0
        starts = np.cumsum(counts) - counts
        frames = np.add.reduceat(run.headers["frames"], starts, dtype=np.int64)
        pieces = np.empty(len(streams), _PIECE)
        pieces["stream"], pieces["first"] = streams, run.headers["number"][starts]
        pieces["packets"], pieces["frames"] = counts, frames
        pieces["headers_at"] = self._file.tell() + HEADER.itemsize * starts
        self._write(run.headers.tobytes())
        pieces["frames_at"] = self._file.tell() + FRAME_BYTES * (np.cumsum(frames) - frames)
        self._write(run.frames.tobytes())
        self._pieces.append(pieces)

    def _write(self, content: bytes) -> None:
        try:
            self._file.write(content)
        except OSError as error:
            raise StegvoxError(
                f"{tempfile.gettempdir()}: cannot hold a large capture's packets ({error.strerror}); "
                "set TMPDIR to a folder with room for half of the capture"
            ) from error

    def streams(self) -> Iterator[tuple[int, Table]]:
        """Yield each stream's hash and its pieces for `read`, in order of appearance."""
        if self._batches:
            self._write_run()
        if not self._pieces:
            return
        pieces, self._pieces = np.concatenate(self._pieces), []
        order = np.argsort(pieces["stream"], kind="stable")
        streams, starts, counts = np.unique(pieces["stream"][order], return_index=True, return_counts=True)
        for index in np.argsort(pieces["first"][order[starts]]):
            yield int(streams[index]), pieces[order[starts[index] :][: counts[index]]]

    def read(self, pieces: Table) -> Batch | None:
        """A stream's packets, unless it is past the limit."""
        if pieces["packets"].sum() > _MAX_PACKETS or pieces["frames"].sum() > MAX_FRAMES:
            return None
        headers = self._join(pieces["headers_at"], pieces["packets"] * HEADER.itemsize)
        frames = self._join(pieces["frames_at"], pieces["frames"] * FRAME_BYTES)
        return Batch(np.frombuffer(headers, HEADER), np.frombuffer(frames, np.uint8).reshape(-1, FRAME_BYTES))

    def _join(self, starts: NDArray[np.int64], sizes: NDArray[np.uint32]) -> bytes:
        parts = []
        for start, size in zip(starts.tolist(), sizes.tolist(), strict=True):
            self._file.seek(start)
            parts.append(self._file.read(size))
        return b"".join(parts)
