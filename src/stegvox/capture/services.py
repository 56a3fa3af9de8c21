"""Names for the traffic that is no call, by the IANA and IEEE registers."""

from stegvox.capture.census import CUT_SHORT, Census
from stegvox.capture.layers import ENCRYPTED_ESP
from stegvox.capture.walk import CUT, LINK, MALFORMED, PROTOCOL
from stegvox.capture.wire import ENDPOINT_BYTES

_LAYERS_WITHOUT_MEDIA = {
    **dict.fromkeys(
        [0, 0x0806, 0x8035, 0x8808, 0x8809, 0x8863, 0x888E, 0x88CC, 0x88F7, 0x9000], "link control"
    ),
    **{PROTOCOL + 1: "ICMP", PROTOCOL + 58: "ICMP", PROTOCOL + 2: "IGMP", PROTOCOL + 59: "keep-alives"},
    **dict.fromkeys([PROTOCOL + 88, PROTOCOL + 89, PROTOCOL + 103, PROTOCOL + 112], "routing"),
}
_UNREAD_LAYERS = {
    CUT: CUT_SHORT,
    MALFORMED: "with malformed headers",
    ENCRYPTED_ESP: "of IPsec ESP",
    PROTOCOL + 132: "of SCTP",
    0x88E5: "of MACsec",
}
_PORTS_WITHOUT_MEDIA = {
    **dict.fromkeys([53, 5353, 5355], "DNS"),
    **dict.fromkeys([67, 68, 546, 547], "DHCP"),
    **{
        123: "NTP",
        137: "NetBIOS",
        138: "NetBIOS",
        161: "SNMP",
        162: "SNMP",
        500: "IKE",
        514: "syslog",
        1900: "SSDP",
    },
}
_OTHER_PORTS = {
    **{22: "SSH", 80: "HTTP", 443: "TLS or QUIC", 1194: "OpenVPN", 1720: "H.323", 2000: "SCCP"},
    **{3389: "remote desktop", 4569: "IAX2", 5061: "SIP over TLS", 51820: "WireGuard"},
}
_NAMED_PORTS = {*_PORTS_WITHOUT_MEDIA, *_OTHER_PORTS}
_FIRST_PRIVATE_PORT = 10_000  # most from here on are drawn at random, and would each be a kind
_MAX_KINDS = 10_000


def count_layer(census: Census, layer: int, packets: int) -> None:
    """Count packets whose walk stopped at `layer`."""
    if layer in _LAYERS_WITHOUT_MEDIA:
        census.explained[_LAYERS_WITHOUT_MEDIA[layer]] += packets
    elif layer in _UNREAD_LAYERS:
        census.unread[_UNREAD_LAYERS[layer]] += packets
    elif layer >= LINK:
        census.unread[f"of link type {layer - LINK}"] += packets
    elif layer >= PROTOCOL:
        census.unread[f"of IP protocol {layer - PROTOCOL}"] += packets
    else:
        census.unread[
            f"of EtherType {layer:#06x}" if len(census.unread) < _MAX_KINDS else "of other kinds"
        ] += packets


def count_datagrams(census: Census, channel: bytes, packets: int) -> None:
    """Count UDP that is neither media nor signalling."""
    if (port := _service_port(channel)) in _PORTS_WITHOUT_MEDIA:
        census.explained[_PORTS_WITHOUT_MEDIA[port]] += packets
    else:
        census.unread[unread_kind("UDP", channel)] += packets


def unread_kind(transport: str, channel: bytes) -> str:
    if (port := _service_port(channel)) in _OTHER_PORTS:
        return f"of {transport} port {port} ({_OTHER_PORTS[port]})"
    return f"of {transport} port {port}" if port < _FIRST_PRIVATE_PORT else f"of unknown {transport}"


def is_known_service(channel: bytes) -> bool:
    return _service_port(channel) in _PORTS_WITHOUT_MEDIA or _service_port(channel) in (3389, 4569)


def _service_port(channel: bytes) -> int:
    source, destination = (
        channel[ENDPOINT_BYTES - 2] << 8 | channel[ENDPOINT_BYTES - 1],
        channel[-2] << 8 | channel[-1],
    )
    return (
        source
        if source in _NAMED_PORTS
        else destination
        if destination in _NAMED_PORTS
        else min(source, destination)
    )


def is_fault_of_capture(kind: str) -> bool:
    """Whether packets of this kind went unread for the way that they were captured, whatever they hold."""
    return kind == CUT_SHORT or kind.startswith("of link type")
