"""Compiles the hot modules with mypyc. Everything else about the package is in pyproject.toml."""

import os
import re
import sys
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CCompilerError, ExecError, PlatformError

SOURCE = Path("sidecar")
HOT_PACKAGES = ("otlp", "conventions", "redaction", "audit", "leaks")
# Modules of other packages that run for every span or trace.
HOT_MODULES = (
    "buffer/decision.py",
    "buffer/intake.py",
    "buffer/queue.py",
    "buffer/rows.py",
    "buffer/shares.py",
    "buffer/split.py",
    "buffer/verdict.py",
    "diff/spans.py",
    "history/sampling.py",
    "history/standings.py",
    "observability/metrics/families.py",
    "observability/reporting.py",
    "monitors/sampling/buffer.py",
    "monitors/sampling/filters.py",
    "monitors/sampling/selection.py",
    "usage/labels.py",
    "usage/meter.py",
    "usage/series.py",
)
# These only call libraries or wait for I/O, so compiling them would gain nothing.
COLD_MODULES = (
    "__init__.py",
    "otlp/files/*.py",
    "otlp/inflate.py",
    "otlp/json/parser.py",
    "otlp/messages.py",
    "redaction/long_text.py",  # It must stay interpreted, as its docstring explains.
    "conventions/conversation.py",
    "audit/extract/results.py",
    "audit/assemble/stored.py",
)
# Arithmetic on i64 must wrap. A newer compiler's warning about generated code must not stop the build.
UNIX_FLAGS = ["-fwrapv", "-Wno-error"]
# mypyc's error paths make small functions look too large to inline. Raising the limits saves a tenth.
LINUX_FLAGS = [
    "-fvisibility=hidden",
    "-fno-plt",
    "--param=max-inline-insns-auto=100",
    "--param=inline-unit-growth=120",
]
# Nearly half of the generated C runs once on import, or only unpacks the arguments of a call from interpreted
# code. Optimising it would only make the compile longer.
GLUE = re.compile(r"^(?=\w+ \*?(?:CPyDef_\w+__top_level__|CPyExec_\w+|CPyPy_\w+)\(.*\)\s\{$)", re.MULTILINE)
UNOPTIMISED = '__attribute__((optimize("O0"))) '


def hot_extensions(target_dir: str) -> list[Extension]:
    from mypyc.build import mypycify

    modules = sorted(
        str(path)
        for package in HOT_PACKAGES
        for path in (SOURCE / "spanwarden" / package).rglob("*.py")
        if not any(map(path.match, COLD_MODULES))
    )
    modules += [str(SOURCE / "spanwarden" / name) for name in HOT_MODULES]
    # The build environment holds none of the run-time libraries, so the strict settings cannot apply here.
    options = [
        "--config-file=",
        "--ignore-missing-imports",
        "--follow-imports=silent",
        f"--cache-dir={os.devnull}",
    ]
    extensions = mypycify(
        [*options, *modules],
        group_name="spanwarden.native",
        opt_level="2",
        debug_level="0",
        target_dir=target_dir,
    )
    if sys.platform == "linux":
        for path in map(Path, extensions[0].sources):
            path.write_text(GLUE.sub(UNOPTIMISED, path.read_text()))
    if os.name == "posix":
        flags = UNIX_FLAGS + LINUX_FLAGS if sys.platform == "linux" else UNIX_FLAGS
        for extension in extensions:
            extension.extra_compile_args = [*extension.extra_compile_args, *flags]
    return extensions


class BuildHotModules(build_ext):
    """Compiles all of them or none. It runs mypyc itself, so that metadata and sdists need no compiling."""

    def run(self) -> None:
        self.extensions = []
        # A library beside the source would hide every later edit, so editable installs run interpreted.
        if not (self.editable_mode or self.inplace):
            interpreted = os.environ.get("SPANWARDEN_BUILD") == "interpreted"
            self.remove_leftovers(set() if interpreted else self.compile())

    def compile(self) -> set[Path]:
        self.distribution.ext_modules = hot_extensions(str(Path(self.build_temp).parent / "mypyc"))
        builder = build_ext(self.distribution, parallel=os.cpu_count())
        builder.ensure_finalized()
        try:
            builder.run()
        except (CCompilerError, ExecError, PlatformError) as error:
            # pip shows a build's output only if it fails, so a warning here would never be seen.
            sys.exit(
                f"Spanwarden could not be compiled: {error}\n"
                "Install a C compiler and Python's headers, such as Debian's gcc and python3-dev. Or set "
                "SPANWARDEN_BUILD=interpreted, to install it without compiling; it then runs about twenty "
                "times slower."
            )
        return set(map(Path, builder.get_outputs()))

    def remove_leftovers(self, built: set[Path]) -> None:
        """What an earlier or failed build left behind would otherwise go into the wheel."""
        for path in Path(self.build_lib, "spanwarden").rglob("*"):
            if (
                path.is_file()
                and path not in built
                and not (SOURCE / path.relative_to(self.build_lib)).exists()
            ):
                path.unlink()


# The placeholder makes setuptools run build_ext and tag the wheel for this platform.
setup(ext_modules=[Extension("spanwarden.native__mypyc", [])], cmdclass={"build_ext": BuildHotModules})
