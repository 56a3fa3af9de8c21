"""Captures as covers: one stream's packets change, and every other packet stays."""

from collections.abc import Iterator

from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike
from stegvox.embedding.medium import CAPTURE_SUFFIXES, Choice, check_suffix
from stegvox.embedding.packets.stream import PacketStream
from stegvox.streams.captures import is_capture
from stegvox.streams.reader import open_input, read_streams
from stegvox.streams.rewriting import rewrite_packets

_MAX_LISTED = 8


class Captures:
    def cover(self, path: PathLike, out: PathLike | None, choice: Choice) -> PacketStream:
        check_suffix(out, CAPTURE_SUFFIXES, "packets")
        if not _is_capture(path):
            raise StegvoxError(f"{path}: is not a capture, and this method changes RTP packets")
        found = list(_numbered(path, choice))
        if not found:
            raise StegvoxError(f"{path}: holds no {'RTP' if choice == Choice() else 'such'} stream")
        if len(found) > 1:
            listed = ", ".join(f"stream {number} ({one.track.rtp})" for number, one in found[:_MAX_LISTED])
            raise StegvoxError(
                f"{path}: holds {len(found)} RTP streams; choose one with --ssrc or --stream: {listed}"
                f"{' and more' * (len(found) > _MAX_LISTED)}"
            )
        stream = found[0][1]
        if stream.flow.packets["cut"].any():
            raise StegvoxError(f"{stream.track}: its packets were cut short by the capture's snap length")
        return stream

    def stegos(self, path: PathLike, choice: Choice) -> Iterator[PacketStream]:
        if _is_capture(path):
            yield from (stream for _, stream in _numbered(path, choice) if len(stream.rows))

    def write(self, stego: PacketStream, cover: PacketStream, out: PathLike, *, force: bool) -> None:
        rewrite_packets(cover.path, cover.flow, stego.sent, out, force=force)


def _is_capture(path: PathLike) -> bool:
    with open_input(path) as source:
        return is_capture(source)


def _numbered(path: PathLike, choice: Choice) -> Iterator[tuple[int, PacketStream]]:
    for number, track in enumerate((track for track in read_streams(path) if track.flow), 1):
        if choice.number in (None, number) and choice.ssrc in (None, track.rtp and track.rtp.ssrc):
            yield number, PacketStream(path, track)
