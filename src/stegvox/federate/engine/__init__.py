"""The adapter to NVIDIA FLARE 2.9.0: the only package that imports it, and tied to that version's insides.

FLARE provides the certificates, mutual TLS, registration, heartbeats, reconnection and chunked transfer. It
runs no jobs here. The controller lives in the server process and the executor in each client process, and
they exchange plain bytes, so a site never accepts code, configuration or a command from the coordinator.
"""
