"""What a receiver drops: packets of an unknown type, second copies, and bytes after the datagram."""

from collections.abc import Iterator

import numpy as np

from stegvox.capture.octets import Table
from stegvox.scanning.analysers.packets.spare import LEAST_BITS, spare_clue
from stegvox.scanning.clues import Clue, counted, rule_surprise
from stegvox.scanning.voice import Voice
from stegvox.streams.recognition import UNKNOWN
from stegvox.streams.redundancy import FEC, fec_mismatches

_LEAST_PACKETS = 4


def side_payloads(voice: Voice, name: str) -> Table:
    """The stream's whole payloads of this codec."""
    payloads = voice.track.payloads
    kinds = [kind for kind, known in voice.track.codecs.items() if known == name]
    is_own = np.isin(payloads["type"], kinds) & ~payloads["cut"] & (payloads["size"] > 0)
    return payloads.take(np.flatnonzero(is_own))


def clues(voice: Voice) -> Iterator[Clue]:
    packets, payloads = voice.flow.packets, voice.track.payloads
    if 8 * (extra := int(packets["trailer"].sum())) >= 2 * LEAST_BITS:
        times = packets["time"][packets["trailer"] > 0]
        why = f"{extra:,} bytes follow the UDP datagram inside the IP packet of {counted(len(times))}"
        yield Clue(rule_surprise(8 * extra), why, "trailer", "ip trailer", times)
    if payloads["take"][-1]:
        yield from _second_copies(voice)
    if len(voice.track.codecs) > 1 and not voice.is_opaque and not voice.has_ciphertext:
        yield from _of_no_codec(voice)


def _second_copies(voice: Voice) -> Iterator[Clue]:
    """Exact copies are gone. A sender that starts anew, or a second one, repeats each number in turn."""
    payloads = voice.track.payloads
    payloads = payloads[~payloads["cut"] & np.isin(payloads["type"], np.unique(voice.rows["type"]))]
    payloads = payloads[np.lexsort([payloads[name] for name in ("time", "timestamp", "sequence", "ssrc")])]
    is_copy = np.all(
        [payloads[name][1:] == payloads[name][:-1] for name in ("ssrc", "sequence", "timestamp")], 0
    )
    is_copy &= (np.diff(payloads["time"]) < 5) & (payloads["packet"][1:] != payloads["packet"][:-1])
    copies = np.sort(payloads[1:][is_copy], order="time")
    is_aside = (copies["sequence"] - voice.flow.packets["sequence"][copies["packet"] - 1]).astype(
        np.int16
    ) <= 0
    copies = copies[is_aside]
    if len(copies) >= _LEAST_PACKETS and (np.diff(np.sort(copies["sequence"])) > 2).mean() > 0.2:
        recovered = voice.flow.octets.join(copies["start"], copies["size"]).tobytes()
        why = f"{counted(len(copies))} were sent again with another payload"
        yield Clue(rule_surprise(8 * len(recovered)), why, "late", "copies", copies["time"], recovered)


def _of_no_codec(voice: Voice) -> Iterator[Clue]:
    """Keep-alives are empty or constant (RFC 6263), and a change of codec is not woven into the speech."""
    names = voice.track.codecs.values()
    if UNKNOWN in names and len(own := side_payloads(voice, UNKNOWN)):
        is_amid = np.isin(own["sequence"] + 1, voice.rows["sequence"])
        if is_amid.sum() >= _LEAST_PACKETS:
            why = f"{counted(len(own))} of an unknown payload type lie amid the speech, and hold {{}}"
            yield from _held(voice, own, why, "payload type")
    if FEC in names and len(own := side_payloads(voice, FEC)):
        wrong = own[fec_mismatches(voice.flow, own)]
        if len(wrong) >= max(_LEAST_PACKETS, len(own) / 10):
            yield from _held(
                voice, wrong, f"{counted(len(wrong))} of FEC protect nothing, and hold {{}}", "fec"
            )


def _held(voice: Voice, own: Table, why: str, field: str) -> Iterator[Clue]:
    sizes = own["size"].astype(np.int64)
    return spare_clue(voice.flow.octets, own["start"], sizes, own["time"], why, "replace", field)
