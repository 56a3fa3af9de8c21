"""From what each analyser saw in a stream to one verdict."""

import math
from collections.abc import Sequence

from stegvox.scanning.analyser import Analyser, score_of
from stegvox.scanning.result import CLEAN, INCONCLUSIVE, STEGO, UNSUPPORTED, ScanResult
from stegvox.scanning.windows import DEFAULT_FALSE_ALARM_RATE
from stegvox.streams.track import Track


def judge_track(
    track: Track, analysers: Sequence[Analyser], false_alarm_rate: float = DEFAULT_FALSE_ALARM_RATE
) -> ScanResult:
    """Run each analyser that applies, with its part of the false-alarm rate."""
    chosen = [analyser for analyser in analysers if analyser.applies(track)]
    shares = [analyser.weight / sum(other.weight for other in chosen) for analyser in chosen]
    seen = [
        analyser.examine(track, false_alarm_rate * share)
        for analyser, share in zip(chosen, shares, strict=True)
    ]
    surprise = max(
        (one.surprise + math.log(share) for one, share in zip(seen, shares, strict=True)), default=-math.inf
    )
    best = max(
        (found for one in seen for found in one.findings), key=lambda found: found.surprise, default=None
    )
    shortfall = next((one.shortfall for one in seen if one.shortfall), None)
    verdict = STEGO if best else UNSUPPORTED if not seen else INCONCLUSIVE if shortfall else CLEAN
    return ScanResult(
        track.file,
        track.rtp,
        track.codec,
        track.frame_count,
        track.lost_packets,
        track.seconds,
        verdict,
        score_of(surprise) if math.isfinite(surprise) else None,
        best.method if best else None,
        best.rate if best else None,
        best.segments if best else (),
        None if best else shortfall or track.reason,
        track.call,
        (*track.notes, *(note for one in seen for note in one.notes)),
        surprise,
        next((one.timelines[""] for one in seen if "" in one.timelines), []),
    )
