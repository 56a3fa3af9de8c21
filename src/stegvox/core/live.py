"""Reading a pipe without being stuck in it."""

import os
import queue
import threading
from contextlib import suppress
from typing import Self

_CHUNK_BYTES, _MAX_CHUNKS = 1 << 16, 512
_POLL_SECONDS = 0.2


class Pipe:
    """A thread keeps reading, so that the writer is not held up while a block is worked on."""

    def __init__(self, descriptor: int, stop: threading.Event) -> None:
        self._stop, self._closed = stop, False
        self._chunks = queue.Queue[bytes | OSError](_MAX_CHUNKS)
        self._next: bytes | OSError | None = None
        threading.Thread(target=self._pump, args=[os.dup(descriptor)], daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True
        with suppress(queue.Empty):
            self._chunks.get_nowait()  # wakes a thread that waits for room

    def _pump(self, descriptor: int) -> None:
        try:
            while (
                not self._closed and not self._stop.is_set() and (chunk := os.read(descriptor, _CHUNK_BYTES))
            ):
                self._chunks.put(chunk)
            self._chunks.put(b"")
        except OSError as error:
            self._chunks.put(error)
        finally:
            os.close(descriptor)

    def is_ready(self, seconds: float) -> bool:
        if self._next is None:
            try:
                self._next = self._chunks.get(timeout=seconds)
            except queue.Empty:
                self._next = b"" if self._stop.is_set() and seconds else None
        return self._next is not None

    def read(self, size: int) -> bytes:
        while not self.is_ready(_POLL_SECONDS):
            pass
        if not isinstance(chunk := self._next, bytes):
            raise chunk or OSError
        if chunk:
            self._next = chunk[size:] or None
        return chunk[:size]
