"""One pass over a capture, then its streams one at a time."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from stegvox.core.progress import log
from stegvox.core.source import Source
from stegvox.streams import payload
from stegvox.streams.capture import container, network, rtp, sdp
from stegvox.streams.capture.identify import identify
from stegvox.streams.capture.spool import RUN_BYTES, Spool
from stegvox.streams.track import G729_PAYLOAD_TYPE, MAX_HOURS, Track

MAX_STREAMS = 200_000
_MAX_USUAL_STEP = 1000


def read_capture(source: Source) -> Iterator[Track]:
    """Yield the RTP streams in order of appearance. Damage is raised after the streams that precede it."""
    probation, signalling = rtp.Probation(), sdp.Signalling()
    damage, found = None, False
    with tempfile.SpooledTemporaryFile(2 * RUN_BYTES) as file:
        spool = Spool(file)
        try:
            unread = _spool_packets(source, spool, probation, signalling)
        except container.DamagedCaptureError as error:
            damage, unread = error, ["the capture is damaged, and was read only up to there"]
        notes = (*source.notes, *unread)
        for stream, pieces in spool.streams():
            track = Track(source.name, probation.identity(stream), notes=notes)
            # Through a list, so that no name here keeps a long stream in memory while the next is built.
            if built := _build(track, spool, pieces, signalling):
                found = True
                yield built.pop()
    if damage:
        raise damage
    if not found and notes:
        raise source.error(f"no RTP stream could be read: {'; '.join(notes)}")
    if not found:
        log.warning("%s: the capture holds no RTP streams", source.name)


def _build(track: Track, spool: Spool, pieces: rtp.Table, signalling: sdp.Signalling) -> list[Track]:
    """The finished track, or none if its packets only resemble RTP."""
    if (batch := spool.read(pieces)) is None:
        reason = f"longer than {MAX_HOURS} hours; split the capture with `editcap -i 3600`"
        return [replace(track, codec="unknown", reason=reason)]
    if track.rtp is None or not _counts_its_packets(batch):
        return []
    first, last = batch.headers["number"][[0, -1]].tolist()
    track, rows = identify(track, batch, signalling.describe(track.rtp, first, last))
    del batch  # before the frames are unpacked to three times their size
    return [track if rows is None else replace(track, frames=payload.to_stream(*rows))]


def _spool_packets(
    source: Source, spool: Spool, probation: rtp.Probation, signalling: sdp.Signalling
) -> list[str]:
    """Read the whole capture, and return notes on what could not be looked into."""
    number = headless = 0
    unknown_links: set[int] = set()
    for packets in container.read_packets(source):
        signalling.learn(packets, number)
        unknown_links |= network.unknown_link_types(packets)
        keys, batch, cut = rtp.parse(packets, number)
        number, headless = number + len(packets.starts), headless + cut
        alone = number == 1 and bool((batch.headers["type"] == G729_PAYLOAD_TYPE).all())
        spool.add(*probation.admit(keys, batch, alone=alone))
        if len(probation) > MAX_STREAMS:
            raise source.error(
                f"holds more than {MAX_STREAMS:,} RTP streams; split it with `editcap -i 3600`"
            )
    notes = []
    if headless:
        notes.append(
            f"{headless} packets are cut short by the capture's snap length before any RTP header ends"
        )
    if unknown_links:
        notes.append(f"packets of link type {min(unknown_links)} cannot be read")
    if signalling.count >= sdp.MAX_DESCRIPTIONS:
        notes.append(f"only the first {sdp.MAX_DESCRIPTIONS:,} session descriptions were read")
    return notes


def _counts_its_packets(batch: rtp.Batch) -> bool:
    """Where a protocol has a constant in the SSRC's place, two of its packets are in sequence by chance."""
    steps = np.abs(rtp.sequence_steps(batch.headers))
    steps = steps[steps > 0]
    return bool(2 * np.count_nonzero(steps > _MAX_USUAL_STEP) <= len(steps))
