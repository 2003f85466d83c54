"""Reduces a stack trace to its frames. Messages, source lines and arguments can all hold content."""

import re
from typing import Final

# No frame is longer than this, and it bounds the work that the patterns do on one line.
_MAX_LINE: Final = 1024

_FUNCTION: Final = r"[\w$.<>/@#|+`\[\],*-]++"
_SCRIPT: Final = r"(?:node:|[^\s?./\\]*+[./\\])[^\s?]*:\d+:\d+"
_FRAMES: Final = (
    # Python, also inside an exception group
    r'([ |]+File "[^"]+", line \d+, in [\w<>.]+)$',
    # JavaScript
    rf"(\s+at (?:async |new )?{_FUNCTION}(?: \[as [\w$]+\])? \((?:{_SCRIPT}|<anonymous>|native)\))",
    rf"(\s+at (?:async )?{_SCRIPT})$",
    # Java
    rf"(\s+at {_FUNCTION}\((?:[\w$-]+\.\w+(?::\d+)?|Native Method|Unknown Source)\))",
    # .NET, without the parameter list
    rf"(\s+at \w+\.{_FUNCTION}\()[\w .,`\[\]&<>*]*+(\)(?: in \S+:line \d+)?)$",
    # Go: a function, without its arguments, and the line after it
    r"([\w/-]+\.(?:[\w./-]|\(\*\w+\)|\[\.\.\.\])++\()(?:0x[0-9a-f]+|[ ,.?_{}])*+(\))$",
    r"(\t\S+\.go:\d+)(?: \+0x[0-9a-f]+)?$",
    # Ruby
    r"(\s*+(?:from )?\S+\.rb:\d+:in [`'][\w#.:?!<>() ]{1,128}')",
    # PHP, without the arguments
    r"(#\d+ \S+\.php\(\d+\): [\w\\:>{}-]+)",
)
_frame: Final = re.compile("|".join(_FRAMES))


def keep_frames(stack: str, message: str) -> str:
    """`message` is the exception's text. A traceback that someone pasted into it is no part of the stack."""
    if "\n" in message.strip():
        stack = stack.replace(message, "\n")
    frames: list[str] = []
    for line in stack.split("\n"):
        frame = _frame.match(line.rstrip()) if len(line) <= _MAX_LINE else None
        if frame is not None:
            frames.append("".join([part for part in frame.groups() if part]))
    return "\n".join(frames)
