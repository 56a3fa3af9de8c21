"""AMR and AMR-WB (3GPP TS 26.090 and 26.190): their frames, payloads and files. FFmpeg decodes them."""
