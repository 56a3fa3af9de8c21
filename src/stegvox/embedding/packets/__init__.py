"""The methods that hide bits in and between the RTP packets of a capture, whatever its codec."""

MEDIUM = f"{__name__}.medium:Captures"
METHODS = {
    "padding": f"{__name__}.spare:Padding",
    "extension": f"{__name__}.spare:Extension",
    "csrc": f"{__name__}.spare:Csrc",
    "trailer": f"{__name__}.spare:Trailer",
    "opus-padding": f"{__name__}.spare:OpusPadding",
    "surplus-sid": f"{__name__}.spare:SurplusSid",
    "rtcp-app": f"{__name__}.rtcp:App",
    "rtcp-report": f"{__name__}.rtcp:Report",
    "timestamp": f"{__name__}.flags:Timestamp",
    "marker": f"{__name__}.flags:Marker",
    "parity": f"{__name__}.flags:Parity",
    "late": f"{__name__}.replacing:Late",
    "replace": f"{__name__}.replacing:Replace",
    "timing": f"{__name__}.timing:Delay",
    "order": f"{__name__}.timing:Order",
}
