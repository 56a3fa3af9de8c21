"""The one kind of error whose message may leave a site."""

from stegvox.core.errors import StegvoxError


class RefusalError(StegvoxError):
    """Why a site will not answer. The coordinator is told, so the message holds no path, count or value."""

    @property
    def detail(self) -> str:
        """For the site's own operator."""
        return str(self.__cause__ or self)
