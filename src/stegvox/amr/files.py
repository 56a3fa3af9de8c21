"""Files of stored frames (RFC 4867, 5), and 3GP files that hold the same frames as samples."""

import io
from fractions import Fraction

import numpy as np

from stegvox.amr.frames import GOOD, NARROW, NO_DATA, AmrStream, Band, to_streams
from stegvox.core.arrays import at_every_byte
from stegvox.core.frames import MAX_HOURS
from stegvox.core.source import Source

_MAX_FRAMES, _MAX_3GP_BYTES = MAX_HOURS * 3600 * 50, 1 << 29
_GAP = bytes([NO_DATA << 3 | GOOD])


def ffmpeg_name(band: Band) -> str:
    return "amr_nb" if band is NARROW else "amr_wb"


def read(band: Band, source: Source) -> list[AmrStream] | None:
    head = source.head
    if head.startswith(band.magic):
        content = source.read(len(band.magic) + (_MAX_FRAMES + 1) * band.width)
        return parse(band, source, content.removeprefix(band.magic))
    is_3gp = head[4:8] == b"ftyp" and (head[8:10] == b"3g" or b"samr" in head or b"sawb" in head)
    samples = _samples_of_3gp(band, source) if is_3gp else None
    return None if samples is None else parse(band, source, samples)


def parse(band: Band, source: Source, content: bytes) -> list[AmrStream]:
    """A stream for each mode of frames that stand one after another."""
    steps, at, starts = (
        np.where(band.bits < 0, 0, band.sizes)[np.arange(256) >> 3 & 15].tolist(),
        0,
        list[int](),
    )
    while at < len(content) and len(starts) <= _MAX_FRAMES:
        if content.startswith(band.magic, at):  # where two files were joined
            at += len(band.magic)
            continue
        if not (step := steps[content[at]]):
            raise source.error(
                f"the AMR frames are damaged {len(starts) / 50:.2f} s in, by a frame of no known type"
            )
        starts.append(at)
        at += step
    if len(starts) > _MAX_FRAMES:
        raise source.error(f"holds more than {MAX_HOURS} hours of frames; split it")
    if at > len(content):
        source.notes.append("the file is cut off in the middle of a frame")
        starts.pop()
    if not starts:
        raise source.error("holds no whole frame")
    rows = (
        at_every_byte(content + bytes(band.width), f"V{band.width}")[starts]
        .view(np.uint8)
        .reshape(-1, band.width)
    )
    rows *= np.arange(band.width) < band.sizes[rows[:, 0] >> 3 & 15, None]
    return to_streams(band, rows, band.kinds(rows[:, 0]), np.arange(len(rows)))


def stored_frames(stream: AmrStream) -> list[bytes]:
    """A frame for each row."""
    rows = stream.current_rows()
    content, sizes, width = rows.tobytes(), stream.band.sizes[rows[:, 0] >> 3 & 15].tolist(), rows.shape[1]
    return [content[row * width : row * width + size] for row, size in enumerate(sizes)]


def frames_in_time(stream: AmrStream) -> list[bytes]:
    """A frame for each 20 ms, with gaps filled."""
    lengths = np.diff(stream.positions, append=stream.positions[-1:] + 1).tolist()
    return [
        one
        for frame, length in zip(stored_frames(stream), lengths, strict=True)
        for one in (frame, *[_GAP] * (length - 1))
    ]


def file_bytes(stream: AmrStream, suffix: str) -> bytes:
    content = stream.band.magic + b"".join(frames_in_time(stream))
    if suffix != ".3gp":
        return content
    import av

    file, rate = io.BytesIO(), stream.schema.sample_rate
    with (
        av.open(io.BytesIO(stream.band.magic + _GAP), "r", "amr") as model,
        av.open(file, "w", "3gp") as container,
    ):
        track = container.add_stream_from_template(model.streams.audio[0], opaque=True)
        for index, frame in enumerate(frames_in_time(stream)):
            packet = av.Packet(frame)
            packet.stream, packet.time_base, packet.duration = track, Fraction(1, rate), rate // 50
            packet.pts = packet.dts = index * rate // 50
            container.mux(packet)
    return file.getvalue()


def _samples_of_3gp(band: Band, source: Source) -> bytes | None:
    import av

    if len(content := source.peek(_MAX_3GP_BYTES + 1)) > _MAX_3GP_BYTES:
        raise source.error(
            f"is larger than {_MAX_3GP_BYTES >> 20} MiB; copy its audio into a file of its own"
        )
    try:
        with av.open(io.BytesIO(content), "r", "mov") as container:
            own = [
                track
                for track in container.streams.audio
                if track.codec_context and track.codec_context.codec.canonical_name == ffmpeg_name(band)
            ]
            if len(container.streams.audio) > 1 and own:
                source.notes.append("only the first of its audio tracks in this codec was read")
            return b"".join(map(bytes, container.demux(own[0]))) if own else None
    except av.FFmpegError as error:
        raise source.error(f"the 3GP file is damaged or cut off ({error.strerror})") from error
