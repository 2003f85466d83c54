"""`python -m tests.fuzz run TARGET SECONDS` fuzzes; `python -m tests.fuzz replay TARGET` runs what it kept.

Inputs collect in build/fuzz/TARGET. One that fails is saved there too, as crash-... or timeout-...
"""

import faulthandler
import sys
from pathlib import Path

# No input is longer than this, so none has an excuse for taking long.
MAX_LENGTH = 8192
TIMEOUT = 10


def run(name, folder, seconds):
    import atheris

    with atheris.instrument_imports(include=["spanwarden"]):
        from tests.fuzz.targets import TARGETS

    check, seeds = TARGETS[name]
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds()):
        (folder / f"seed-{number}").write_bytes(seed)
    limits = [f"-max_total_time={seconds}", f"-max_len={MAX_LENGTH}", f"-timeout={TIMEOUT}"]
    atheris.Setup(
        [name, str(folder), f"-artifact_prefix={folder}/", "-verbosity=0", "-print_final_stats=1", *limits],
        check,
    )
    atheris.Fuzz()


def replay(name, folder):
    from spanwarden.build import build_kind
    from tests.fuzz.targets import TARGETS, mutations

    check, _ = TARGETS[name]
    paths = sorted(folder.iterdir())
    faulthandler.enable()
    for path in paths:
        faulthandler.dump_traceback_later(TIMEOUT, exit=True)
        try:
            for data in mutations(path.read_bytes(), 50):
                check(data)
        except Exception as error:
            error.add_note(f"From {path}: {data!r}")
            raise
    faulthandler.cancel_dump_traceback_later()
    print(f"{name}: {len(paths)} inputs and their mutations passed, {build_kind()}")


action, name, *rest = sys.argv[1:]
{"run": run, "replay": replay}[action](name, Path("build/fuzz", name), *rest)
