"""Reduces a stack trace to its frames. Messages, source lines and arguments can all hold content."""

import re
import string
from typing import Final

from librt.strings import BytesWriter
from mypy_extensions import i64

from spanwarden.otlp.wire.primitives import is_utf8
from spanwarden.otlp.wire.search import find, has_at

_FUNCTION: Final = r"[\w$.<>/@#|+`\[\],*-]++"
_SCRIPT: Final = r"(?:node:|[^\s?./\\]*+[./\\])[^\s?]*:\d++:\d++"
_AT: Final = r"[ \t]++at "
_END: Final = r"(?=\r?\n)"

# For each language but Python, a text that its stack traces hold, and a frame's pattern, whose groups stay.
_FRAMES: Final = {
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
_HEAD_LENGTH: Final = 512
_LANGUAGES: Final = [(hint.encode(), re.compile(pattern.encode())) for hint, pattern in _FRAMES.values()]

# The fixed parts of `  File "app.py", line 1, in run`.
_FILE: Final = b'  File "'
_LINE: Final = b'", line '
_IN: Final = b", in "
_DIGITS: Final = bytes([chr(byte) in string.digits for byte in range(256)])
_IN_NAMES: Final = bytes([chr(byte) in string.ascii_letters + string.digits + "_<>." for byte in range(256)])


def keep_frames(stack: bytes, message: bytes) -> bytes:
    """`message` is the exception's text. Frames that someone pasted into it are content."""
    if ord("\n") in message and is_utf8(message, 0, len(message)) and _has_frames(message):
        stack = stack.replace(message, b"\n")
    return _frames(stack)


def _has_frames(text: bytes) -> bool:
    """A message that is a traceback itself shows that in its first lines."""
    head = text[: max(text.rfind(b"\n", 0, _HEAD_LENGTH), 0)] if len(text) > 2 * _HEAD_LENGTH else b""
    return len(_frames(head) or _frames(text)) > 0


def _frames(stack: bytes) -> bytes:
    frames = _python_frames(stack)
    if frames or not stack:
        return frames
    lines = b"\n" + stack + b"\n"
    for hint, pattern in _LANGUAGES:
        matches = pattern.findall(lines) if find(lines, hint, 0, len(lines)) >= 0 else []
        if matches:
            return b"\n".join([found if isinstance(found, bytes) else b"".join(found) for found in matches])
    return b""


def _python_frames(stack: bytes) -> bytes:
    """Most agents are in Python, and a failed run has dozens of tracebacks. A pattern would be slower."""
    out = BytesWriter()
    size: i64 = len(stack)
    start = find(stack, _FILE, 0, size)
    while start >= 0:
        path: i64 = start + len(_FILE)
        end = _end_of_python_frame(stack, path, size)
        if end > 0:
            if len(out) > 0:
                out.write(b"\n")
            out.write(stack[start:end])
        start = find(stack, _FILE, max(path, end), size)
    return out.getvalue()


def _end_of_python_frame(stack: bytes, path: i64, size: i64) -> i64:
    """Where the frame whose path starts at `path` ends with its line, or 0 if it is no frame."""
    at = find(stack, b'"', path, size)
    if at <= path or find(stack, b"\n", path, at) >= 0:
        return 0
    at = _after_field(stack, _LINE, _DIGITS, at, size)
    at = _after_field(stack, _IN, _IN_NAMES, at, size) if at > 0 else at
    line_end = at + 1 if has_at(stack, b"\r", at, size) else at
    return at if line_end == size or has_at(stack, b"\n", line_end, size) else 0


def _after_field(stack: bytes, label: bytes, allowed: bytes, at: i64, size: i64) -> i64:
    """The end of a label and of the allowed bytes that follow it, or 0 if either is missing."""
    if not has_at(stack, label, at, size):
        return 0
    start: i64 = at + len(label)
    at = start
    while at < size and allowed[stack[at]]:
        at += 1
    return at if at > start else 0
