"""The methods that hide bits in finished AMR and AMR-WB streams."""

MEDIUM = f"{__name__}.medium:AmrFiles"
METHODS = {
    "cnv-substitute": f"{__name__}.cnv_substitute:CnvSubstitute",
    "pulse-xor": f"{__name__}.pulses:PulseXor",
    "pulse-sum": f"{__name__}.pulses:PulseSum",
    "lag-parity": f"{__name__}.lag_parity:LagParity",
}
