"""`spanwarden audit`: the sidecar's audit, applied to files."""

import gc
import sys
from typing import Annotated, Literal

import typer

from spanwarden.audit.assemble.tally import NO_IDS
from spanwarden.audit.render.document import render_json
from spanwarden.audit.render.junit import NOTHING_TO_AUDIT, render_junit
from spanwarden.audit.render.text import render_text
from spanwarden.audit.report import Report
from spanwarden.cli.inputs import Inputs, Paths, SignalOption
from spanwarden.cli.options import ConfigOption, ProfileOption
from spanwarden.config import Config, load_config
from spanwarden.errors import UserError
from spanwarden.pipeline.offline import OfflinePipeline
from spanwarden.pipeline.policy import EffectivePolicy


def command(
    paths: Paths,
    config: ConfigOption = None,
    profile: ProfileOption = None,
    one_conversation: Annotated[
        bool, typer.Option("--one-conversation", help="All the input is meant to have one conversation id.")
    ] = False,
    output: Annotated[
        Literal["text", "json", "junit", "html"], typer.Option("--format", help="The output format.")
    ] = "text",
    everything: Annotated[bool, typer.Option("--all", help="Show every trace's tree, with advice.")] = False,
    require_complete: Annotated[
        bool, typer.Option("--require-complete", help="Exit with 1 if any trace is INCOMPLETE.")
    ] = False,
    signal: SignalOption = "traces",
) -> None:
    """Check the structure of the agent traces in files.

    Exit status: 0 clean, 1 violations or only INCOMPLETE traces, 2 unusable input or nothing to audit.
    """
    loaded = load_config(config, profile=profile)
    inputs = Inputs(paths, signal)
    reports = audit_inputs(inputs, loaded, one_conversation)
    if output == "json":
        sys.stdout.buffer.writelines(render_json(reports, loaded.audit.profile, inputs.notes))
    elif output == "junit":
        sys.stdout.buffer.writelines(map(str.encode, render_junit(reports, loaded.audit.profile)))
    elif output == "html":
        from spanwarden.console.report import render_html

        sys.stdout.buffer.write(render_html(reports, loaded, inputs.notes).encode())
    else:
        sys.stdout.buffer.writelines(map(str.encode, render_text(reports, loaded.audit.profile, everything)))
    if not reports:
        sys.stdout.flush()
        raise UserError(NOTHING_TO_AUDIT)
    if inputs.damaged:
        raise typer.Exit(2)
    if not _passes(reports, require_complete):
        raise typer.Exit(1)


def _passes(reports: list[Report], require_complete: bool) -> bool:
    """Whether to exit with 0. Any export cuts some traces short, but incomplete ones alone are no pass."""
    complete = [not report.trace.gap for report in reports]
    enough = all(complete) if require_complete else any(complete)
    return enough and not any(report.violated for report in reports)


def audit_inputs(inputs: Inputs, config: Config, one_conversation: bool = False) -> list[Report]:
    """A report for each trace with a GenAI span, in the order in which the traces began."""
    gc.disable()  # Facts form no cycles, and all of them live until the command ends.
    audit = OfflinePipeline(EffectivePolicy.of(config))
    inputs.each(audit.add)
    reports = audit.finish(one_conversation)
    if without_ids := audit.assembler.tally.skipped[NO_IDS]:
        inputs.notes.append(f"spans left out for lack of a trace id or span id: {without_ids:,}")
        print(f"spanwarden: {inputs.notes[-1]}", file=sys.stderr)
    for note in audit.assembler.tally.unread.notes():
        inputs.notes.append(note)
        print(f"spanwarden: {note}", file=sys.stderr)
    return reports
