"""The classes of content. One class covers the same thing in every dialect."""

from typing import Final

ALL: Final = "all"
ERROR_TEXT: Final = "error_text"
QUERIES: Final = "queries"

CLASSES: Final = (
    "input_messages",
    "output_messages",
    "system_instructions",
    "tool_definitions",
    "tool_arguments",
    "tool_results",
    "retrieval",
    "memory",
    ERROR_TEXT,
    "evaluation_text",
    QUERIES,
)

# What is removed but belongs to no class that an allowlist can name.
MIXED: Final = "mixed"
CREDENTIALS: Final = "credentials"
UNKNOWN: Final = "unknown"
NAMES: Final = "names"

COUNTED_CLASSES: Final = (*CLASSES, MIXED, CREDENTIALS, UNKNOWN, NAMES)
