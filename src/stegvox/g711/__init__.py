"""ITU-T G.711, in both laws."""
