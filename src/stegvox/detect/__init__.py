"""Detectors: models, training, metrics, model files and inference."""
