"""Reduces a stack trace to its frames. Messages, source lines and arguments can all hold content."""

import re
from typing import Final

_FUNCTION: Final = r"[\w$.<>/@#|+`\[\],*-]++"
_SCRIPT: Final = r"(?:node:|[^\s?./\\]*+[./\\])[^\s?]*:\d++:\d++"
_AT: Final = r"[ \t]++at "
_END: Final = r"(?=\r?\n)"

# For each language, a text that its stack traces hold, and the patterns of its frames. The groups stay.
FRAMES: Final = {
    "Python": ('File "', rf'(  File "[^"\n]++", line \d++, in [\w<>.]++){_END}'),
    "JavaScript": (
        "at ",
        rf"\n({_AT}(?:async |new )?(?:{_FUNCTION}(?: \[as [\w$]++\])? \((?:{_SCRIPT}|<anonymous>|native)\)"
        rf"|{_SCRIPT}{_END}))",
    ),
    "Java": ("at ", rf"\n({_AT}{_FUNCTION}\((?:[\w$-]++\.\w++(?::\d++)?|Native Method|Unknown Source)\))"),
    ".NET": ("at ", rf"\n({_AT}\w++\.{_FUNCTION}\()[\w .,`\[\]&<>*]*+(\)(?: in \S+:line \d++)?){_END}"),
    "Go": (
        ".go:",
        r"\n([\w/-]++\.(?:[\w./-]|\(\*\w++\)|\[\.\.\.\])++\()"
        r"(?:0x[0-9a-f]++|[ ,.?_{}])*+(\)\n\t\S+\.go:\d++)",
    ),
    "Ruby": (".rb:", r"\n([ \t]*+(?:from )?\S+\.rb:\d++:in [`'][\w#.:?!<>() ]{1,128}')"),
    "PHP": (".php(", r"\n(#\d++ \S+\.php\(\d++\): [\w\\:>{}-]++)"),
}
_LANGUAGES: Final = [(hint, re.compile(pattern, re.ASCII)) for hint, pattern in FRAMES.values()]


def keep_frames(stack: str, message: str) -> str:
    """`message` is the exception's text. Frames that someone pasted into it are content."""
    if "\n" in message and _frames(message):
        stack = stack.replace(message, "\n")
    return "\n".join(_frames(stack))


def _frames(stack: str) -> list[str]:
    lines = f"\n{stack}\n"
    for hint, pattern in _LANGUAGES:
        if hint in lines:
            frames = [found if isinstance(found, str) else "".join(found) for found in pattern.findall(lines)]
            if frames:
                return frames
    return []
