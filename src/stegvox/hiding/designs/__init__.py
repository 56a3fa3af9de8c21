"""Each design pairs a way to code the secret with a modem. A model's card names its design."""

from stegvox.core.errors import StegvoxError
from stegvox.hiding.designs.analogue import Clear, Robust
from stegvox.hiding.designs.design import Design
from stegvox.hiding.designs.faint import Faint
from stegvox.hiding.designs.paper import Paper
from stegvox.hiding.model import Hider

DESIGNS: dict[str, Design] = {"faint": Faint(), "clear": Clear(), "robust": Robust(), "paper": Paper()}


def design_of(hider: Hider) -> Design:
    if (design := DESIGNS.get(hider.card.design)) is None:
        raise StegvoxError(f"{hider.name}: is of a design that this version lacks; upgrade stegvox")
    return design
