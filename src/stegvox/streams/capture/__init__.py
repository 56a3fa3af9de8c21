"""From packet captures to streams. Each stage handles a block of packets at once, in NumPy."""
