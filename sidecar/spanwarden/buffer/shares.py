"""How much of the hold or the quarantine each service takes, so that the one that fills it pays for that."""

from typing import Final, final

# In a full store, a service that takes less than this part of the cap is still served.
_SMALL_SHARE: Final = 1 / 8


@final
class Shares:
    """Bytes by service."""

    def __init__(self) -> None:
        self.total = 0
        self._sizes: dict[str, int] = {}

    def add(self, service: str, size: int) -> None:
        self.total += size
        size += self._sizes.get(service, 0)
        if size > 0:
            self._sizes[service] = size
        else:
            self._sizes.pop(service, None)

    def largest(self) -> str:
        sizes = dict(self._sizes)  # The store's thread may be adding to it.
        return max(sizes, key=sizes.__getitem__, default="")

    def refuses(self, services: set[str], cap: int) -> bool:
        """Whether a request with spans of these services must wait.

        Small shares may grow past the cap, until all but the largest share would fill it by themselves. A
        request that carries several services is served for the sake of a small one, up to twice the cap.
        """
        if self.total < cap:
            return False
        large = [self._sizes.get(service, 0) >= cap * _SMALL_SHARE for service in services]
        if all(large) or (any(large) and self.total >= 2 * cap):
            return True
        return self.total - self._sizes.get(self.largest(), 0) >= cap
