"""From packet captures to RTP flows, a block of packets at a time. Nothing here knows a codec."""
