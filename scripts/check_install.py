"""`python -m scripts.check_install`: install oddlink from a wheel and from a git URL, and train and serve with each.

Each install has a virtual environment of its own outside the checkout. The git URL gives the last commit.
"""

import argparse
import subprocess
import sys
import sysconfig
import tempfile
import time
import venv
from pathlib import Path

from tests.service import Service

ROOT = Path(__file__).resolve().parents[1]


def run(folder: Path, *command: object) -> str:
    ended = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, text=True, check=False)
    if ended.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{ended.stdout[-2000:]}{ended.stderr[-2000:]}")
    return ended.stdout.strip()


def install(folder: Path, requirement: object, reuse_dependencies: bool) -> Path:
    """Gives the `oddlink` program."""
    venv.create(folder / "venv", symlinks=True)
    python = folder / "venv" / "bin" / "python"
    options = ["--no-deps", "--ignore-installed"] if reuse_dependencies else ["-c", ROOT / "constraints.txt"]
    run(folder, sys.executable, "-m", "pip", "--python", python, "install", *options, requirement)
    if reuse_dependencies:
        packages = run(folder, python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))")
        (Path(packages) / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    for package in ("oddlink", "oddlink_service"):
        place = run(folder, python, "-c", f"import {package}; print({package}.__file__)")
        if not Path(place).is_relative_to(folder):
            sys.exit(f"{package} comes from {place}, not from the install")
    return python.with_name("oddlink")


def train_and_serve(folder: Path, oddlink: Path) -> str:
    run(folder, oddlink, "synth", "--out", "history.csv", "--nodes", 200, "--edges", 10_000, "--dimensions", 0)
    run(folder, oddlink, "train", "history.csv", "--out", "bundle")
    (folder / "live.csv").write_text("u,v,t\n1,2,1700000000\n2,3,1700000001\n")
    with Service("--model", folder / "bundle", program=oddlink) as service:
        run(folder, oddlink, "send", "live.csv", "--url", service.url)
        for page in ("/", "/docs", "/openapi.json", "/metrics"):
            service.http.get(page).raise_for_status()
        graph = service.http.get("/v1/graphs/default").json()
    if graph["edges"] != 2 or graph["warming"]:
        sys.exit(f"the service did not score the edges with the bundle: {graph}")
    return str(graph["model"])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m scripts.check_install", description=__doc__)
    parser.add_argument("--reuse-dependencies", action="store_true", help="Take them from this environment.")
    reuse = parser.parse_args().reuse_dependencies
    with tempfile.TemporaryDirectory(prefix="oddlink-install-") as name:
        scratch = Path(name).resolve()
        run(scratch, sys.executable, "-m", "pip", "wheel", "--no-deps", ROOT)
        for source, requirement in (("wheel", next(scratch.glob("*.whl"))), ("git", f"git+{ROOT.as_uri()}")):
            folder, started = scratch / source, time.monotonic()
            folder.mkdir()
            model = train_and_serve(folder, install(folder, requirement, reuse))
            print(f"{source}: installed, trained and served {model} in {time.monotonic() - started:.0f} s", flush=True)


if __name__ == "__main__":
    main()
