"""`spanwarden console`."""

from pathlib import Path
from typing import Annotated

import typer

from spanwarden.config import load_config
from spanwarden.console import contact


def command(
    config: Annotated[Path | None, typer.Option(metavar="FILE", help="The server's config file.")] = None,
    data_dir: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="The server's data directory.")
    ] = None,
    token: Annotated[bool, typer.Option("--token", help="Print only the token.")] = False,
) -> None:
    """Print the address of the running sidecar's console, and its admin token."""
    found = contact.find(load_config(config, data_dir=data_dir).data_path)
    print(found.token if token else f"Console:     {found.url}\nAdmin token: {found.token}")
