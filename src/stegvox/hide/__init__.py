"""Speech hidden in speech."""
