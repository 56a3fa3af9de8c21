"""The methods that hide bits in G.729 frames, a file each."""

MEDIUM = "stegvox.embedding.media:G729Files"
METHODS = {
    name: f"{__name__}.{target}"
    for name, target in {
        "cnv": "cnv:Cnv",
        "cnv-substitute": "cnv_substitute:CnvSubstitute",
        "cnv-matrix": "labelled:CnvMatrix",
        "npp": "labelled:NearestProjection",
        "adaptive": "adaptive:Adaptive",
        "pms": "pms:PitchModulation",
        "pms-fraction": "pms_fraction:PitchAndFraction",
        "fraction": "fraction:Fraction",
        "pulse-lsb": "pulse_lsb:PulseLsb",
        "sign": "sign:Sign",
        "gain": "gain:Gain",
        "silence": "silence:Silence",
    }.items()
}
