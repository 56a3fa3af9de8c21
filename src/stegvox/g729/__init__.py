"""The G.729 Annex A codec. Section numbers refer to ITU-T Recommendation G.729."""
