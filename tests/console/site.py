"""One service with all that the console has to show, and a browser to look at it."""

import shutil
from contextlib import contextmanager
from functools import cache

import polars as pl
from playwright.sync_api import expect, sync_playwright

from oddlink.bundle import Bundle
from oddlink.events.frames import batch_of
from oddlink.scorer import GraphScorer
from oddlink.series.synthetic import drifting_apart, metrics
from oddlink.series.train import train as train_series
from oddlink.training.train import train
from oddlink_service.cli.demo import _simulate
from tests.incidents.alerts import START, alert
from tests.servers import wait_until
from tests.service import Service

ADMIN, READER, STRANGER = "console-admin-token", "console-reader-token", "console-stranger-token"
LAPTOP = {"width": 1366, "height": 768}
PATIENCE_MS = 30_000
INCIDENTS, PEERS = 10_000, 50_000
PAST, FAULT = 2000, slice(2400, 2520)
"""Rows of series: the history, and where m0 and m1 drift apart, which is up to the last."""

NAMES = [
    "<img src=x onerror=document.title='run'>",
    "</script><!--<script>",
    'O\'Brien "the" &amp; co',
    "a/b/../c\\d?e=1#f%2F",
    "..",
    "שרת-7 ראשי",
    "invoice\u202efdp.exe",
    "__proto__",
]


def shown(name):
    """The character that turns text round is written out."""
    return name.replace("\u202e", "\\u202e")


@cache
def demo_logons():
    """The history and the live days of `oddlink demo`."""
    return _simulate(users=300, seed=0)


def series_rows():
    return drifting_apart(metrics(FAULT.stop, 12, day=288), 0, 1, FAULT)


def named_edges(after):
    """Each of NAMES reaches servers that it has never met, a day after the one before."""
    edges = [
        {
            "u": name,
            "v": f"server-{(day + 5 * n) % 40}",
            "t": after + 86_400.0 * day + n,
            "auth": "telnet",
            "bytes": 1e6,
        }
        for day, name in enumerate(NAMES)
        for n in range(8)
    ]
    return pl.DataFrame(edges)


def crowded_bundle():
    scorer = GraphScorer.cold()
    peers = pl.DataFrame({"u": [f"peer-{n}" for n in range(PEERS)] + ["source-1"], "v": ["hub"] * PEERS + ["target-1"]})
    scorer.score(batch_of(peers.with_columns(t=START + pl.int_range(pl.len()))), explain="none", record=False)
    for n in range(INCIDENTS):
        scorer.casebook.file(alert(n, f"source-{n}", f"target-{n}", n * 600.0, score=3 + n % 97 / 10))
    return Bundle.of(scorer.state, {})


def save_bundles(folder):
    train(demo_logons()[0]).save(folder / "default")
    train_series(series_rows()[:PAST]).save(folder / "metrics")
    crowded_bundle().save(folder / "crowded")


@contextmanager
def serving(folder, **more):
    """The bundles of `save_bundles`, sent their live data, and more by name."""
    bundles = {name: folder / name for name in ("default", "metrics", "crowded")} | more
    models = [part for name, path in bundles.items() for part in ("--model", f"{name}={path}")]
    with Service(*models, "--read-token", READER, "--read-token", f"{STRANGER}@elsewhere", token=ADMIN) as service:
        logons = demo_logons()[1].drop("^label.*$").write_ndjson()
        service.http.post("/v1/graphs/default/events?format=normalised", content=logons).raise_for_status()
        rows = series_rows()[PAST:]
        points = [{"t": t, "values": values} for t, values in zip(rows.t.tolist(), rows.values.tolist(), strict=True)]
        service.http.post("/v1/series/metrics/points", json=points).raise_for_status()
        yield service


def incident_of(service, attack):
    """The incident that holds most of the logons that the simulator labelled with this attack, and those logons."""
    logons = demo_logons()[1].filter(label_name=attack)
    ids = set(logons["id"])
    alerts = service.http.get("/v1/graphs/default/alerts?limit=10000").json()["alerts"]
    filed = [each["incident"] for each in alerts if each["edge"]["id"] in ids]
    assert filed, f"{attack} raised no alert"
    return service.http.get(f"/v1/graphs/default/incidents/{max(set(filed), key=filed.count)}").json(), logons


@contextmanager
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert program, "the console's tests need chromium on the PATH"
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])


class Tab:
    """A page, with every error in its console and every request that it made."""

    def __init__(self, browser, **options):
        self.context = browser.new_context(**{"viewport": LAPTOP} | options)
        self.context.set_default_timeout(PATIENCE_MS)
        self.page = self.context.new_page()
        self.errors, self.requests = [], []
        self.page.on("console", lambda message: message.type == "error" and self.errors.append(message.text))
        self.page.on("pageerror", lambda error: self.errors.append(error.stack))
        self.page.on("request", lambda request: self.requests.append(request.url))

    def sign_in(self, url, token):
        self.page.goto(url)
        self.page.get_by_label("Token", exact=True).fill(token)
        self.page.keyboard.press("Enter")
        expect(self.page.get_by_role("button", name="Sign out")).to_be_visible()
        return self.page


def panel(page, title):
    return page.get_by_role("region", name=title)


def fact(page, label):
    return page.locator(f"dt:text-is('{label}') + dd")


def heading(page):
    return page.locator("h1")


def expect_drawn(chart):
    """Of a chart's canvas, some pixels have the strong colour of data, and not only the grey of its axes."""
    colored = """canvas => {
        const {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
        const strong = (red, at) => at % 4 === 0 && data[at + 3] > 200 && Math.abs(red - data[at + 2]) > 100;
        return data.filter(strong).length;
    }"""
    wait_until(lambda: chart.locator("canvas").first.evaluate(colored) > 10, "a chart to be drawn")
