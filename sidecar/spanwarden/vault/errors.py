"""What can go wrong in the vault. No message holds content."""

from spanwarden.errors import UserError


class VaultError(UserError):
    pass


class StoreError(VaultError):
    """The store did not answer, or refused. Trying again may help."""


class StagingError(VaultError):
    """Content could be made durable neither in the store nor in the data directory."""

    def __init__(self, message: str, *, full: bool = False) -> None:
        super().__init__(message)
        self.full = full


def missing_library(name: str | None, extra: str) -> VaultError:
    return VaultError(
        f"the vault needs the package {name}; install it with: pip install 'spanwarden[{extra}]'"
    )
