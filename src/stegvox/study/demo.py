"""The whole FedSpy story in miniature, on bundled speech."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from importlib import resources
from pathlib import Path

from stegvox.data.build import build_dataset
from stegvox.embedding.messaging import embed, extract
from stegvox.g729.frames import FRAME_BYTES, FRAMES_PER_SECOND
from stegvox.scanning.scanner import scan
from stegvox.scanning.table import format_table
from stegvox.streams.writer import write_stream
from stegvox.study.comparison import compare, format_outcomes

_METHOD, _RATE, _MODEL, _AGENCIES = "cnv-substitute", 0.2, "codecnet", 4
_EPOCHS = 8
_CALL_SECONDS = 20
_MESSAGE, _MESSAGE_RATE, _KEY = b"Meet at the north gate at nine, and bring the second key.", 0.4, "demo"


def demo(*, seed: int = 0) -> Iterator[str]:
    """Run the demonstration, yielding its text as it goes."""
    with tempfile.TemporaryDirectory() as scratch:
        cover, *calls = _write_calls(Path(scratch))
        test_calls = calls[::5]
        training, test = (
            build_dataset(part, methods=[_METHOD], rates=[_RATE], seed=seed)
            for part in ([call for call in calls if call not in test_calls], test_calls)
        )
        yield (
            f"1. Hid random bits in {_RATE:.0%} of the frames of real G.729 speech, with {_METHOD}.\n"
            f"   {_AGENCIES} agencies share {len(training)} clips of 1 s; {len(test)} more are the test.\n"
            "   One speaker reads them all, so the test is easier than real calls.\n"
        )

        regimes = ("local", "FedSpy", "central")
        outcomes = list(
            compare(
                training, test, model=_MODEL, regimes=regimes, clients=_AGENCIES, epochs=_EPOCHS, seed=seed
            )
        )
        yield (
            f"2. Trained {_MODEL} at each agency alone (local), with secure aggregation and no clip shared\n"
            f"   (FedSpy), and on all the clips pooled (central).\n\n{format_outcomes(outcomes)}\n"
        )

        stego = Path(scratch, "stego.g729")
        write_stream(embed(cover, method=_METHOD, rate=_MESSAGE_RATE, key=_KEY, message=_MESSAGE), stego)
        results = scan([cover.rename(cover.with_stem("clean")), stego], model=outcomes[1].detectors[0])
        table = format_table([replace(result, file=Path(result.file).name) for result in results])
        yield f"3. Hid a message in {_MESSAGE_RATE:.0%} of a new call; FedSpy's model says:\n\n{table}\n"
        message = extract(stego, method=_METHOD, rate=_MESSAGE_RATE, key=_KEY)
        yield f"4. With the key, the message comes back: {message.decode()}"


def _write_calls(folder: Path) -> list[Path]:
    """Cut the bundled speech into calls, each of which then counts as a source of its own."""
    size, calls = _CALL_SECONDS * FRAMES_PER_SECOND * FRAME_BYTES, []
    for language in ("en", "es"):
        speech = (resources.files(__package__) / "demo_speech" / f"{language}.g729").read_bytes()
        for start in range(0, len(speech), size):
            calls.append(folder / f"{language}-{start // size}.g729")
            calls[-1].write_bytes(speech[start : start + size])
    return calls
