"""How much one file may hold."""

from stegvox.core.errors import StegvoxError
from stegvox.core.frames import MAX_HOURS
from stegvox.g729.frames import FRAMES_PER_SECOND

MAX_FRAMES = MAX_HOURS * 3600 * FRAMES_PER_SECOND


def check_length(name: str, frames: int) -> None:
    """Refuse a file once it has given more frames than one stream may hold."""
    if frames > MAX_FRAMES:
        raise StegvoxError(f"{name}: holds more than {MAX_HOURS} hours of frames; split it")
