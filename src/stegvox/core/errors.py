"""The exceptions that stegvox raises on purpose."""


class StegvoxError(Exception):
    """A fault that the user can mend. The message is one line: the file, the cause and the mend."""


class NothingFoundError(StegvoxError):
    """A file was read whole and holds no hidden message or recording."""
