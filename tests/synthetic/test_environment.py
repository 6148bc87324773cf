"""When scripts/environment.sh installs. A real install takes minutes, so a stand-in records what pip is asked."""

import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts" / "environment.sh"
PYTHON = """#!/bin/sh
case "$*" in
    "-m venv .venv") mkdir -p .venv/bin && cp "$0" .venv/bin/python ;;
    "-m pip install"*) [ ! -e offline ] && rm -f copied && echo "$*" >>installs ;;
    *"import oddlink"*) [ ! -e copied ] ;;
esac
"""


@pytest.fixture
def checkout(tmp_path):
    folder = tmp_path / "a checkout"
    folder.mkdir()
    for name, text in (("pyproject.toml", ""), ("constraints.txt", ""), ("installs", ""), ("python", PYTHON)):
        (folder / name).write_text(text)
    (folder / "python").chmod(0o755)
    return folder


def prepare(folder, extras="", python="./python"):
    command = f'set -eu; . "$0"; PYTHON={python}; prepare_environment {extras}; command -v python'
    return subprocess.run(["sh", "-c", command, SCRIPT], cwd=folder, capture_output=True, text=True, check=False)


def installs(folder):
    return [
        line.split("--constraint constraints.txt --editable ")[1]
        for line in (folder / "installs").read_text().splitlines()
    ]


def test_it_installs_once_for_each_new_extra_and_again_when_the_requirements_change(checkout):
    for extras in ("", "", "test", "", "test", "test benchmark", "benchmark"):
        assert prepare(checkout, extras).stdout == f"{checkout}/.venv/bin/python\n"
    assert installs(checkout) == [".", ".[test]", ".[test,benchmark]"]
    (checkout / "constraints.txt").write_text("torch==3")
    for extras in ("", "test", "test"):
        prepare(checkout, extras)
    assert installs(checkout)[3:] == [".", ".[test]"]


def test_a_moved_checkout_is_installed_again(checkout):
    prepare(checkout)
    moved = checkout.rename(checkout.with_name("moved"))
    prepare(moved)
    assert len(installs(moved)) == 2


def test_a_copy_that_took_the_checkouts_place_is_replaced(checkout):
    prepare(checkout)
    (checkout / "copied").touch()
    for _ in range(2):
        prepare(checkout)
    assert len(installs(checkout)) == 2


def test_a_failed_install_stops_the_script_and_is_tried_again(checkout):
    (checkout / "offline").touch()
    assert prepare(checkout).returncode != 0
    (checkout / "offline").unlink()
    assert prepare(checkout).returncode == 0
    assert installs(checkout) == ["."]


def test_without_a_recent_python_it_says_so(checkout):
    result = prepare(checkout, python="false")
    assert result.returncode == 2
    assert "needs Python 3.11 or later" in result.stderr
