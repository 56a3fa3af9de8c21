"""The papers' experiments, their tables and figures."""
