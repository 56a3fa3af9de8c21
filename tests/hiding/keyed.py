"""`hide` and `reveal` under one key, wherever the model takes one."""

from stegvox.hiding import receiver, sender

KEY = "correct horse"


def hide(*files, model="faint", **options):
    return sender.hide(*files, model=model, key=None if model == "paper" else KEY, **options)


def reveal(*files, **options):
    return receiver.reveal(*files, key=KEY, **options)
