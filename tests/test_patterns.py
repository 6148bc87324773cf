"""Before Python 3.11.5, as on Debian 12, a possessive repeat of a group matches wrongly unless the group is atomic."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
TOKEN = re.compile(r"\\.|\[\^?\]?(?:[^\]\\]|\\.)*\]|\(\?>|\(|\)(?:(?:[*+?]|\{[\d,]+\})\+)?")


def unsafe(pattern):
    atomic = []
    for token in TOKEN.findall(pattern):
        if token[0] == "(":
            atomic.append(token == "(?>")
        elif token[0] == ")" and not (atomic and atomic.pop()) and len(token) > 1:
            return True
    return False


@pytest.mark.parametrize(
    ("pattern", "found"), [("(?:a|b)*+", True), ("(?>(a)++)", True), ("(?>a(b))*+", False), (r"[)]*+\)++", False)]
)
def test_such_a_repeat_is_found(pattern, found):
    assert unsafe(pattern) == found


def test_the_source_has_none():
    trees = [ast.parse(path.read_bytes()) for folder in ("models", "service") for path in (ROOT / folder).rglob("*.py")]
    texts = [node.value for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant)]
    assert [text for text in texts if isinstance(text, str) and unsafe(text)] == []
