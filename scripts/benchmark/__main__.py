"""`python -m scripts.benchmark [SECTION...]`, from the repository's root, with the extra `benchmark` installed."""

import argparse
import importlib
import os
import platform
import tempfile
import time
from pathlib import Path

from scripts.benchmark.bench import Bench

SECTIONS = [
    "headline",
    "training",
    "detectors",
    "batches",
    "singles",
    "commands",
    "files",
    "logs",
    "incidents",
    "series",
    "console",
    "scale",
]
"""Each is a module here with `run(bench)`."""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m scripts.benchmark", description="Time oddlink beside its peers.")
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"Any of {', '.join(SECTIONS)}; else all.")
    parser.add_argument("--scale", type=float, default=1.0, help="Of every size. The targets are for 1.")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.sections if name not in SECTIONS]:
        parser.error(f"there is no section {unknown[0]}")
    print(
        f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, scale {arguments.scale:g}"
    )
    with tempfile.TemporaryDirectory(prefix="oddlink-benchmark-") as folder:
        bench = Bench(Path(folder), arguments.scale)
        for name in arguments.sections or SECTIONS:
            section, started = importlib.import_module(f"scripts.benchmark.{name}"), time.monotonic()
            print(f"\n{name}: {(section.__doc__ or '').splitlines()[0]}", flush=True)
            section.run(bench)
            print(f"  ({time.monotonic() - started:.0f} s, load average {os.getloadavg()[0]:.1f})")
    print(f"\nTargets missed: {'; '.join(bench.missed) or 'none'}")


main()
