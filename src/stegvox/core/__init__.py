"""What every other package stands on: files, audio, keys, kernels, progress and errors."""
