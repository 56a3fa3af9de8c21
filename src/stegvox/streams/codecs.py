"""The codecs whose frames can be examined. Adding one takes its own folder and a line here."""

from stegvox.core.codec import Codec
from stegvox.g711.codec import G711
from stegvox.g729.codec import G729

# Files and payloads are offered to them in this order.
CODECS: dict[str, Codec] = {codec.schema.codec: codec for codec in (G729(), G711())}
BY_ENCODING = {name: codec for codec in CODECS.values() for name in codec.payload_types}
