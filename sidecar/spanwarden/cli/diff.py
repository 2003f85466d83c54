"""`spanwarden diff`."""

import gc
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from spanwarden.cli.inputs import Inputs, SignalOption, is_empty
from spanwarden.cli.options import ConfigOption, ProfileOption
from spanwarden.config import Config, load_config
from spanwarden.diff.differences import differences
from spanwarden.diff.render import render_json, render_text
from spanwarden.diff.side import Side
from spanwarden.errors import UserError
from spanwarden.pipeline.policy import EffectivePolicy


def command(
    before: Annotated[Path, typer.Argument(help="What went in: a file, a folder, or - for standard input.")],
    after: Annotated[Path, typer.Argument(help="What came out.")],
    config: ConfigOption = None,
    profile: ProfileOption = None,
    output: Annotated[Literal["text", "json"], typer.Option("--format", help="The output format.")] = "text",
    everything: Annotated[bool, typer.Option("--all", help="Give each difference a line.")] = False,
    signal: SignalOption = "traces",
) -> None:
    """Match spans by id, and name what a pipeline did to them. Content is never printed.

    Order, batching, added attributes and Spanwarden's own redaction are no difference.
    Exit status: 0 no differences, 1 differences, 2 unusable input.
    """
    if before == after == Path("-"):
        raise UserError("only one side can be standard input")
    gc.disable()  # Nothing here forms a cycle, and all of it lives until the command ends.
    loaded = load_config(config, profile=profile)
    sent, received = Inputs([before], signal), Inputs([after], signal)
    old = _read(sent, loaded, "BEFORE")
    if not old.spans:
        raise UserError("BEFORE has no spans, so there is nothing to compare")
    new = (
        Side(EffectivePolicy.of(loaded), before=False)
        if is_empty(after)
        else _read(received, loaded, "AFTER")
    )
    found = differences(old, new)
    if output == "json":
        sys.stdout.buffer.write(render_json(old, new, found, sent.notes + received.notes))
    else:
        sys.stdout.buffer.writelines(
            f"{line}\n".encode() for line in render_text(old, new, found, everything)
        )
    if sent.damaged or received.damaged:
        raise typer.Exit(2)
    raise typer.Exit(1 if found else 0)


def _read(inputs: Inputs, config: Config, name: str) -> Side:
    side = Side(EffectivePolicy.of(config), before=name == "BEFORE")
    inputs.each(side.add)
    side.finish()
    if side.packed.without_ids:
        inputs.notes.append(f"spans of {name} left out for lack of ids: {side.packed.without_ids:,}")
        print(f"spanwarden: {inputs.notes[-1]}", file=sys.stderr)
    return side
