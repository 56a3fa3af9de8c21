"""Steganography in G.729 streams."""
