"""The one kind of error whose message may leave a site."""

from stegvox.core.errors import StegvoxError


class RefusalError(StegvoxError):
    """Why a site will not answer. The coordinator is told, so the message holds no path, count or value."""
