"""Steganography: message framing and coders, and a folder of methods for each kind of cover."""
