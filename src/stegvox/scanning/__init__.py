"""From streams to verdicts."""
