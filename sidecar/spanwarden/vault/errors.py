"""What can go wrong in the vault. No message holds content."""

from spanwarden.errors import UserError


class VaultError(UserError):
    pass


class StoreError(VaultError):
    """The store did not answer, or refused. Trying again may help."""


def missing_library(name: str | None, extra: str) -> VaultError:
    return VaultError(
        f"the vault needs the package {name}; install it with: pip install 'spanwarden[{extra}]'"
    )
