"""The methods that hide bits in the samples of a lossless audio file."""

MEDIUM = f"{__name__}.medium:PcmFiles"
METHODS = {
    "lsb": f"{__name__}.methods:Replacement",
    "lsb-sequential": f"{__name__}.methods:SequentialReplacement",
    "matching": f"{__name__}.methods:Matching",
    "pcm-adaptive": f"{__name__}.methods:Adaptive",
}
