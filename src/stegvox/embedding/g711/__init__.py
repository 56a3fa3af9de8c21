"""The methods that hide bits in G.711 samples, in either law."""

MEDIUM = f"{__name__}.medium:G711Files"
METHODS = {
    "g711-lsb": f"{__name__}.methods:Replacement",
    "g711-lsb-sequential": f"{__name__}.methods:SequentialReplacement",
    "g711-matching": f"{__name__}.methods:Matching",
    "g711-adaptive": f"{__name__}.methods:Adaptive",
    "zero-sign": f"{__name__}.methods:ZeroSign",
}
