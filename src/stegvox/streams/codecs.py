"""The codecs whose frames can be examined. Adding one takes its own folder and a line here."""

from stegvox.amr.codec import Amr
from stegvox.amr.frames import NARROW, WIDE
from stegvox.core.codec import Codec
from stegvox.g711.codec import G711
from stegvox.g729.codec import G729

# Files and payloads are offered to them in this order, since raw frames have no signature.
CODECS: dict[str, Codec] = {codec.name: codec for codec in (Amr(NARROW), Amr(WIDE), G729(), G711())}
BY_ENCODING = {name: codec for codec in CODECS.values() for name in codec.payload_types}
SCHEMAS = {schema.codec: schema for codec in CODECS.values() for schema in codec.schemas}


def codec_of(name: str) -> Codec:
    """By its own name, or that of one of its modes."""
    return CODECS.get(name) or next(codec for codec in CODECS.values() if SCHEMAS[name] in codec.schemas)
