"""What the FedSpy paper reports (Tian et al., 2023, Tables 1 to 3), in percent."""

from stegvox.study.regimes import CENTRAL, FEDSPY, FEDSTEG, LOCAL

COLUMNS = (FEDSPY, FEDSTEG, LOCAL, CENTRAL)
REPORTED = {
    "accuracy": {
        "rnn-sm": (86.70, 81.31, 79.36, 86.74),
        "fcem": (92.13, 85.85, 83.03, 93.93),
        "drcm": (96.06, 95.42, 95.37, 96.10),
    },
    "fpr": {
        "rnn-sm": (13.32, 19.41, 20.21, 14.72),
        "fcem": (8.24, 15.78, 17.99, 4.26),
        "drcm": (3.42, 4.36, 4.58, 3.41),
    },
    "fnr": {
        "rnn-sm": (13.28, 17.98, 21.07, 11.82),
        "fcem": (7.50, 12.52, 15.96, 7.88),
        "drcm": (4.46, 4.80, 4.68, 4.40),
    },
}
# How many points of accuracy FedSpy may lie below central training. 1.8 is the paper's worst gap.
ALLOWED_GAPS = {"rnn-sm": 1.8, "fcem": 1.8, "drcm": 0.5, "codecnet": 0.5}
