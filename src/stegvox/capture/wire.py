"""Building IP and UDP headers, and spelling addresses."""

import ipaddress
import struct

RAW_IP_LINK, ETHERNET_LINK = 101, 1
IPV4_MAPPED = bytes(10) + b"\xff\xff"
ENDPOINT_BYTES = 18  # an IPv6 or mapped IPv4 address, then a port

Address = tuple[bytes, int]


def checksum(content: bytes) -> bytes:
    """RFC 1071. A ones' complement sum is a remainder."""
    return (-int.from_bytes(content + bytes(len(content) % 2)) % 0xFFFF).to_bytes(2)


def udp_packet(source: Address, destination: Address, content: bytes) -> bytes:
    """An IPv4 packet without a UDP checksum."""
    udp = struct.pack(">HHHH", source[1], destination[1], 8 + len(content), 0) + content
    header, addresses = (
        struct.pack(">BBHHHBB", 0x45, 0xB8, 20 + len(udp), 0, 0x4000, 64, 17),
        source[0] + destination[0],
    )
    return header + checksum(header + addresses) + addresses + udp


def pack_endpoint(address: str, port: int) -> bytes:
    """Raises ValueError for a host name."""
    packed = ipaddress.ip_address(address).packed
    return IPV4_MAPPED[: 16 - len(packed)] + packed + port.to_bytes(2)


def spell_endpoint(endpoint: bytes) -> str:
    """As "10.0.2.15:28120" or "[::1]:6000"."""
    host, port = ipaddress.IPv6Address(endpoint[:16]), int.from_bytes(endpoint[16:])
    return f"{host.ipv4_mapped}:{port}" if host.ipv4_mapped else f"[{host}]:{port}"
