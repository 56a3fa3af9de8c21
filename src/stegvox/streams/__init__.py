"""From files and captures to G.729 frames."""
