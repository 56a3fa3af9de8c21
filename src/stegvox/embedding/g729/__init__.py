"""The methods that hide bits in G.729 frames, a file each."""
