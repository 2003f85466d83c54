"""Collects span summaries into traces, and works out each trace's structure when it closes.

The `Assembler` keeps an `OpenTrace` for each trace id. A complete trace closes after `settle` seconds without
a new span, and an incomplete one after `idle_timeout`. The `Closer` makes a `Trace` of it, with its tree, its
calls and its handled failures, and audits that. Its summaries are then `parked`, so that it is audited again
as a whole if it goes on. Once they are gone, late spans are checked against the little that a `ClosedTrace`
remembers.
"""
