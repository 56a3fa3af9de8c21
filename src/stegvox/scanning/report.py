"""Results as one self-contained HTML page."""

import base64
import hashlib
import io
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from importlib import resources
from pathlib import Path

import jinja2
import numpy as np
import soundfile
from numpy.typing import NDArray

from stegvox.capture.census import Census
from stegvox.core.files import PathLike, sha256_of, write_bytes
from stegvox.core.progress import printable
from stegvox.detect.detector import DEFAULT_MODELS, Detector, as_detector, shipped_path
from stegvox.scanning import table
from stegvox.scanning.analyser import score_of
from stegvox.scanning.calls import Call, Summary, gather_calls, summarise
from stegvox.scanning.inputs import Arrived, read_inputs
from stegvox.scanning.result import BY_CONCERN, STEGO, ScanResult, version
from stegvox.streams.decoding import decode_track, is_playable

_WIDTH, _HEIGHT = 480, 12  # of a timeline's view box
_FULL_HEIGHT_SURPRISE = 18
_PAGE_CALLS, _MAX_PLAYERS = 100, 100


def write_report(
    results: Iterable[ScanResult],
    path: PathLike,
    *,
    errors: Sequence[str] = (),
    censuses: Sequence[Census] = (),
    summary: Summary | None = None,
    model: PathLike | Detector | None = None,
    audio: bool = False,
    force: bool = False,
) -> None:
    """Write a page of the calls.

    Args:
        errors: name the files that could not be read.
        censuses: what `scan` gave to `on_census`, for the files of each capture and the packets left unread.
        summary: of all streams, where `results` are only some.
        model: the one that `scan` was given.
        audio: read the captures again for the sound of flagged streams. Only its owner can then read the
            page.
    """
    results, script = list(results), resources.files(__package__).joinpath("report.js").read_text()
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.finalize = lambda value: printable(value) if type(value) is str else value
    environment.filters.update(
        clock=table.clock,
        details=table.details,
        bars=_bars,
        score=score_of,
        wireshark=wireshark_filter,
        moment=_moment,
    )
    page = environment.get_template("report.html").render(
        calls=gather_calls(results),
        summary=summary or summarise(results),
        errors=errors,
        remarks=[f"{census.file}: {remark}" for census in censuses for remark in census.remarks()],
        digests=_digests(results, censuses),
        versions=[f"stegvox {version()}", *_models(model)],
        sounds=_sounds(results, censuses) if audio else {},
        verdicts=BY_CONCERN,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        page_calls=_PAGE_CALLS,
        width=_WIDTH,
        height=_HEIGHT,
    )
    write_bytes(path, page.encode(), force=force, private=audio)


def wireshark_filter(call: Call) -> str:
    """A display filter for the call's signalling, and for all that passed between its media ports."""
    terms = []
    if (sip := call[0].sip) and sip.call_id:
        escaped = "".join(f"\\x{ord(letter):02x}" if letter in '\\"$' else letter for letter in sip.call_id)
        terms.append(f'sip.Call-ID == "{escaped}"')
    for result in call:
        ends = []
        for end in sorted([result.stream.src, result.stream.dst]) if result.stream else ():
            host, _, port = end.rpartition(":")
            address = f"ipv6.addr == {host[1:-1]}" if host.startswith("[") else f"ip.addr == {host}"
            ends.append(f"{address} && (udp.port in {{{port}, {int(port) | 1}}} || tcp.port == {port})")
        terms += [f"({' && '.join(ends)})"] if ends else []
    return " || ".join(dict.fromkeys(terms))


def _moment(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds).astimezone():%Y-%m-%d %H:%M:%S %Z}"


def _bars(stretches: NDArray[np.float32], seconds: float) -> str:
    """An SVG path with a bar for each stretch, as tall as its evidence. Equal neighbours are one bar."""
    edges = np.rint(stretches[:, :2] * (_WIDTH / max(seconds, 0.01))).astype(int).tolist()
    rises = np.rint(1 + (_HEIGHT - 1) * np.clip(np.nan_to_num(stretches[:, 2]) / _FULL_HEIGHT_SURPRISE, 0, 1))
    bars: list[list[int]] = []
    for (left, right), rise in zip(edges, rises.astype(int).tolist(), strict=True):
        if bars and bars[-1][1:] == [left, rise]:
            bars[-1][1] = right
        else:
            bars.append([left, max(right, left + 1), rise])
    return "".join(f"M{left} {_HEIGHT}v-{rise}H{right}v{rise}" for left, right, rise in bars)


def _digests(results: list[ScanResult], censuses: Sequence[Census]) -> dict[str, str]:
    piped = {census.file: census.sha256 for census in censuses if census.sha256}
    files = dict.fromkeys(
        [*(file for census in censuses for file in census.files), *(result.file for result in results)]
    )
    return {
        file: piped.get(file) or (sha256_of(file) if Path(file).is_file() else "not kept") for file in files
    }


def _models(given: PathLike | Detector | None) -> Iterator[str]:
    own = None if given is None else as_detector(given)
    for codec, name in DEFAULT_MODELS.items():
        is_own = own is not None and own.shape.codec == codec
        if is_own or shipped_path(name).exists():
            detector = own if own and is_own else as_detector(shipped_path(name))
            made = detector.training.get("stegvox", "an unknown version")
            digest = hashlib.sha256(detector.graph).hexdigest()[:12]
            whose = "your" if is_own else "shipped"
            yield f"{whose} {detector.model} for {codec} (trained with {made}, network {digest})"


def _sounds(results: list[ScanResult], censuses: Sequence[Census]) -> dict[object, str]:
    """An MP3 for each stream of the flagged calls, by its identity and start.

    Of a long one, its first part.
    """
    calls = [call for call in gather_calls(results) if call[0].verdict == STEGO and call[0].stream]
    series, wanted = {census.file: census.files for census in censuses}, defaultdict[str, set[object]](set)
    for result in [result for call in calls for result in call][:_MAX_PLAYERS]:
        wanted[result.origin[0]].add((result.stream, result.start))
    sounds: dict[object, str] = {}
    for name, keys in wanted.items():
        for event in read_inputs(series.get(name, name), threading.Event()):
            if not isinstance(event, Arrived):
                continue
            key = (event.flow.rtp, event.flow.packets["time"][0])
            if key in keys and (track := event.capture.identify(event.flow)) and is_playable(track):
                sound, file = decode_track(track), io.BytesIO()
                soundfile.write(file, np.concatenate(list(sound.blocks)), sound.rate, format="MP3")
                sounds[key] = base64.b64encode(file.getvalue()).decode()
    return sounds
