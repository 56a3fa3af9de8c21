"""Training hiders. Only this package needs PyTorch."""
