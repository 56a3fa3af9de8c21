"""Modems put a sealed header and a payload into a cover, and read them back. None knows what it carries."""
