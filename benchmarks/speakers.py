"""The test speakers, for the benchmarks that measure quality rather than time."""

import functools
import os
from pathlib import Path

from stegvox.core.audio import read_mono
from stegvox.detect.metrics import wilson_interval

DATA = Path(os.environ.get("STEGVOX_TEST_DATA", Path(__file__).parents[2] / "shared"))


@functools.cache
def speakers():
    """Each one's samples at 8 kHz, under a name such as en-103."""
    return {
        f"{path.parts[-3]}-{path.stem}": read_mono(path, 8000)
        for path in sorted(DATA.glob("speech/*/test/*.ogg"))
    }


def share(hits):
    """Such as "3 of 120, 2.5% (0.9 to 7.1)", with a 95% Wilson interval."""
    low, high = wilson_interval(sum(hits) / len(hits), len(hits))
    return f"{sum(hits)} of {len(hits)}, {sum(hits) / len(hits):.1%} ({100 * low:.1f} to {100 * high:.1f})"


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def heading(*cells):
    row(*cells)
    print("|---" * len(cells) + "|")
