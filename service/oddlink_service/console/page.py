"""The HTML round the scripts. The console's page points to its files, and a report's page holds them."""

import base64
import hashlib
import html
import json
from collections.abc import Callable, Iterable
from pathlib import Path

STATIC = Path(__file__).with_name("static")

_STYLES = ("vendor/uplot.css", "page.css", "controls.css", "figures.css", "graphs.css")
_NOTHING_ELSE = "default-src 'none'; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
_PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
{head}
</head>
<body>
<div id="root"{attributes}><p class="empty">Loading… If this stays, allow JavaScript, or use a newer browser.</p></div>
{body}
</body>
</html>
"""


def console_page(needs_token: bool) -> tuple[str, str]:
    """The page and its content security policy. URLs are relative, so that it works under a proxy's prefix."""
    imports = _import_map("app", lambda file: f"./console/{file}")
    head = [
        "<title>oddlink</title>",
        '<link rel="icon" href="console/icon.svg">',
        *(f'<link rel="stylesheet" href="console/{file}">' for file in _STYLES),
        f'<script type="importmap">{imports}</script>',
    ]
    body = '<script type="module" src="console/app/main.js"></script>'
    page = _PAGE.format(head="\n".join(head), body=body, attributes=' data-token="needed"' * needs_token)
    own = f"script-src 'self' 'sha256-{_digest(imports)}'; style-src 'self'; img-src 'self'; connect-src 'self'"
    return page, f"{_NOTHING_ELSE}; {own}; frame-ancestors 'none'"


def report_page(title: str, data: bytes) -> str:
    """One file that shows this JSON, and can make no request."""
    text = data.decode().replace("<", "\\u003c")
    # A module passes its nonce on to what it imports. No name can hold the digest of a text that it is part of.
    nonce = _digest(text)
    styles = "".join((STATIC / file).read_text("utf-8") for file in _STYLES)
    licences = (STATIC / "vendor/LICENSES.txt").read_text("utf-8")
    policy = f"{_NOTHING_ELSE}; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; img-src data:"
    imports = _import_map("report", lambda file: _data_url(file, "text/javascript"))
    head = [
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
        f"<title>{html.escape(title)}</title>",
        f'<link rel="icon" href="{_data_url("icon.svg", "image/svg+xml")}">',
        f'<style nonce="{nonce}">{styles}</style>',
        f'<script type="importmap" nonce="{nonce}">{imports}</script>',
    ]
    body = [
        f'<script type="application/json" id="report">{text}</script>',
        f'<script type="module" nonce="{nonce}">import "oddlink/report/main.js";</script>',
        f'<pre id="licences" hidden>{html.escape(licences, quote=False)}</pre>',
    ]
    return _PAGE.format(head="\n".join(head), body="\n".join(body), attributes="")


def _import_map(folder: str, url_of: Callable[[str], str]) -> str:
    """Scripts import one another by these names, since one that a report holds has no URL to be relative to."""
    files = {Path(file).stem.replace("preact-", "preact/"): file for file in _scripts(["vendor"])}
    files |= {f"oddlink/{file}": file for file in _scripts(["draw", folder])}
    return json.dumps({"imports": {name: url_of(file) for name, file in files.items()}})


def _scripts(folders: Iterable[str]) -> list[str]:
    return sorted(f"{folder}/{path.name}" for folder in folders for path in (STATIC / folder).glob("*.js"))


def _data_url(file: str, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode((STATIC / file).read_bytes()).decode()}"


def _digest(text: str) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
