"""The shell examples of the README and the docs, run on small files and against a real service.

Every `oddlink` command must parse. All run, bar those that never end. Lines for other programs than `curl`, such as
Docker and the project's scripts, do not. The Python examples are run by the tests of the client and the notebook.
"""

import re
import shlex
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest
from typer.main import get_command

from oddlink.bundle import Bundle
from oddlink.events.writing import write_frame
from oddlink.series.synthetic import metrics
from oddlink.series.train import train as train_series
from oddlink_service.cli.main import app
from tests.command import oddlink
from tests.service import Service

ROOT = Path(__file__).parents[1]
DOCUMENTED_ADDRESS = re.compile(r"(http://)?(localhost|127\.0\.0\.1):8000")
RUNNABLE = re.compile(r"^(\.venv/bin/)?oddlink |curl ", re.MULTILINE)
ENDLESS = {"serve", "tail", "demo"}
NEEDS_ANOTHER_SERVER = "--prometheus-url"
SMALLER = {
    "train": ["--max-edges", "2000", "--epochs", "1"],
    "evaluate": ["--max-edges", "500", "--epochs", "1", "--seeds", "1", "--type", "s-c", "--max-scored", "100"],
    "simulate": ["--users", "20"],
    "synth": ["--nodes", "200", "--edges", "3000"],
}
"""Added to a command. Of an option that is given twice, the last counts."""


def blocks_of(page):
    return re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


PAGES = [
    page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if any(map(RUNNABLE.search, blocks_of(page)))
]


def commands_of(block):
    """The words after `oddlink`, for each line that starts with it."""
    lines = re.findall(r"^(?:\.venv/bin/)?oddlink (.*)", block.replace("\\\n", " "), re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


def parse(words):
    command = get_command(app)
    while hasattr(command, "commands"):
        command, words = command.commands[words[0]], words[1:]
    return command.make_context("oddlink", list(words)).params


def as_restore(words):
    """In place of serving by name a bundle that the page has trained, give it to the service that runs."""
    name, _, bundle = words[-1].partition("=")
    if words[:-1] == ["serve", "--model"] and bundle and Path(bundle).exists():
        parse(words)
        kind = "--series" if Bundle.load(Path(bundle)).model.kind == "series" else "--graph"
        return ["admin", "restore", bundle, kind, name, "--replace"]
    return words


@pytest.fixture(scope="module")
def service(edge_bundle, edge_stream):
    """Its graph has an incident."""
    with Service("--model", edge_bundle) as service:
        edges = [{"u": u, "v": v, "t": t, "m": message} for u, v, t, *message in edge_stream.rows()]
        service.http.post("/v1/graphs/default/edges", json=edges).raise_for_status()
        yield service


@pytest.fixture
def provide(edge_history, edge_stream, edge_bundle, logon_history, logon_stream):
    """Makes the files that a command reads, unless an earlier one wrote them."""

    def provide(words):
        given, of_series = parse(words), words[0] == "series"
        later = "score" in words[:2] or "send" in words[:2]
        series = replace(metrics(1600, 4, day=100), names=["cpu", "requests", "memory", "disk"])
        wide = pl.DataFrame(series.values, series.names).with_columns(time=series.t)
        for name in filter(None, [*(given.get("files") or ()), given.get("file"), given.get("later")]):
            path = Path(name)
            if path.exists():
                continue
            if of_series:
                write_frame(wide[800:] if later or name == given.get("later") else wide[:800], path)
            elif path.suffix:
                write_frame(edge_stream if later else edge_history, path)
            else:
                write_frame((logon_stream if later else logon_history).drop("^label.*$"), path / "logons.jsonl")
        if given.get("labels"):
            write_frame(pl.DataFrame({"label": [0] * 700 + [1] * 100}), given["labels"])
        if given.get("root_causes"):
            Path(given["root_causes"]).write_text("700-799:cpu\n")
        for bundle in filter(None, [given.get("model"), given.get("like")]):
            if of_series and not Path(bundle).exists():
                train_series(series[:800]).save(Path(bundle))
            elif not Path(bundle).exists():
                shutil.copytree(edge_bundle, bundle)

    return provide


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_work(page, service, provide, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ODDLINK_URL", service.url)
    for written in blocks_of(page):
        block = DOCUMENTED_ADDRESS.sub(service.url, written).replace("incidents/12", "incidents/1")
        block = block.replace("incident=12", "incident=1")
        for words in map(as_restore, commands_of(block)):
            given = parse(words)
            if words[0] not in ENDLESS and NEEDS_ANOTHER_SERVER not in words:
                assert set(given.get("url") or ()) <= {service.url}
                provide(words)
                oddlink(*words, *SMALLER.get(words[0], []))
        if "curl " in block:
            assert set(re.findall(r"https?://[^/\s]+", block)) == {service.url}
            script = re.sub(r"(?m)^(\.venv/bin/)?oddlink .*", "", block.replace("\\\n", " "))
            strict = 'curl() { command curl -sS --fail-with-body --noproxy "*" "$@"; }\n'
            ended = subprocess.run(["bash", "-eo", "pipefail", "-c", strict + script], capture_output=True, text=True)
            assert ended.returncode == 0, written + ended.stdout + ended.stderr


def test_python_examples_stand_only_on_pages_whose_examples_are_run():
    """By `tests/api/test_client.py` and `tests/files/test_notebook.py`. Another page needs a test like theirs."""
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
    assert {page.name for page in pages if "```py" in page.read_text()} == {"client.md", "library.md"}
