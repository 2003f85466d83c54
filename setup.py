"""Compiles the hot modules with mypyc. Everything else about the package is in pyproject.toml."""

from pathlib import Path

from mypyc.build import mypycify
from setuptools import setup

HOT_PACKAGES = ("otlp", "conventions", "redaction", "audit")
# These only call libraries or wait for I/O, so compiling them would gain nothing.
COLD_MODULES = ("__init__.py", "files.py", "framing.py", "inflate.py", "json_text.py", "messages.py")

hot_modules = sorted(
    str(path)
    for package in HOT_PACKAGES
    for path in Path("sidecar/spanwarden", package).rglob("*.py")
    if path.name not in COLD_MODULES
)
# The build environment holds none of the run-time libraries, so the strict settings cannot apply here.
extensions = mypycify(
    ["--config-file=", "--ignore-missing-imports", "--follow-imports=silent", *hot_modules],
    group_name="spanwarden.native",
    debug_level="0",
)
for extension in extensions:
    extension.optional = True  # Without a C compiler the same source runs interpreted.

setup(ext_modules=extensions)
