"""The detector networks, a file each. Only training imports them: they need PyTorch."""
