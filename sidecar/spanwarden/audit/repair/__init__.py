"""Corrects redacted spans to fit a profile, where the trace itself holds the right value.

The `Repairer` surveys the spans and makes a `Draft` of each trace. One module for each kind of repair then
notes changes on the draft, and `apply` patches them into the requests' bytes. A held trace whose spans are
all plain (`plain.py`) needs no survey, because the audit has assembled it already.
"""
