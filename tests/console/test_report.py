import json
import re

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

from oddlink.errors import InputError
from oddlink.events.writing import write_frame
from oddlink_service.console.figures import course_of, line_of, trade_of
from tests.command import oddlink
from tests.console.site import (
    FAULT,
    NAMES,
    PAST,
    Tab,
    demo_logons,
    expect_drawn,
    fact,
    heading,
    named_edges,
    panel,
    series_rows,
    shown,
)

CHARTS = ("Scores over time", "Threshold against incidents", "Precision against recall")

pytestmark = pytest.mark.usefixtures("in_a_folder")


@pytest.fixture(scope="module")
def offline(browser):
    tab = Tab(browser, offline=True)
    yield tab
    tab.context.close()


@pytest.fixture
def report(offline, tmp_path):
    """Runs a command, and opens its report. The test fails if the page logs an error or asks for anything."""
    path = tmp_path / "reports" / "report.html"

    def report(*arguments):
        printed = oddlink(*arguments, "--report", path).stdout
        offline.page.goto(path.as_uri())
        return offline.page, printed

    offline.errors.clear()
    offline.requests.clear()
    yield report
    assert offline.errors == []
    assert {url for url in offline.requests if not url.startswith("data:")} == {path.as_uri()}


def data_of(page):
    return json.loads(page.locator("#report").text_content())


def test_a_scores_report_tells_the_labelled_incidents_from_the_false(report, bundles):
    live = demo_logons()[1]
    # Out of order and with repeats, so that a row's place in the file is not its alert's id.
    write_frame(pl.concat([live[20_000:], live[:20_000], live[:50]]), "live.parquet")
    page, _ = report("score", "live.parquet", "--model", bundles / "default", "--out", "s.csv", "--incidents", "i.csv")
    top = pl.read_csv("i.csv").head(10)
    expect(page.locator("a.row")).to_have_text(top["summary"].to_list())
    for chart in CHARTS:
        expect_drawn(panel(page, chart))
    hostile, told = set(live.filter(label=1)["id"]), data_of(page)["runs"][0]["incidents"]
    assert any(each["labelled"] for each in told)
    for each in told:
        assert each["labelled"] == any(alert["edge"]["id"] in hostile for alert in each["alerts"])
    page.locator("a.row").first.click()
    expect(page.locator(".box.origin title")).to_have_text(top["origin"][0])
    expect(panel(page, "Usual, and what happened")).to_contain_text("In this incident")


def test_names_stay_text_and_their_pages_open(report, edge_history, edge_bundle):
    write_frame(named_edges(edge_history["t"][-1]), "<b>&.jsonl")
    page, _ = report("score", "<b>&.jsonl", "--model", edge_bundle, "--out", "s.csv", "--threshold", 2)
    expect(page).to_have_title("Scores of <b>&.jsonl")
    for name in NAMES:
        page.locator("a.row", has_text=f": {shown(name)} ").click()
        fact(page, "Origin").get_by_role("link").click()
        expect(heading(page)).to_have_text(shown(name))
        expect(fact(page, "Pairs")).to_have_text("8")
        expect(page.locator("#root img, #root script")).to_have_count(0)
        page.get_by_role("link", name="Back to the report").click()


def test_an_evaluations_report_has_its_figures_and_a_run_for_each_detector(report, edge_history):
    write_frame(edge_history, "edges.csv")
    command = ["evaluate", "edges.csv", "--detector", "profile,edgebank", "--type", "s-c", "--seeds", 2, "--json"]
    page, printed = report(*command, "--max-edges", 20_000)
    for result in json.loads(printed)["results"]:
        row = panel(page, "Measures").get_by_role("row", name=result["detector"])
        expect(row).to_contain_text(f"{result['mean']['auc']:.2f} ± {result['spread']['auc']:.2f}")
    for chart in CHARTS:
        expect_drawn(panel(page, chart))
    expect(page.get_by_role("option")).to_have_text(["profile, anomalies: s-c", "edgebank, anomalies: s-c"])
    page.get_by_label("Scores and incidents of").select_option("1")
    expect(page).to_have_url(re.compile(r"run=1$"))


def write_series(name, rows, timed=True):
    whole = series_rows()
    frame = pl.DataFrame(whole.values, whole.names).with_columns(label=(pl.int_range(pl.len()) >= FAULT.start) * 1)
    write_frame((frame.with_columns(time=whole.t) if timed else frame)[rows], name)


def test_a_report_on_series_lights_those_at_fault(report, bundles):
    write_series("later.csv", slice(PAST, None))
    command = ["series", "score", "later.csv", "--model", bundles / "metrics"]
    page, _ = report(*command, "--out", "with.csv")
    oddlink(*command, "--out", "without.csv")
    assert pl.read_csv("with.csv").equals(pl.read_csv("without.csv"))
    for chart in CHARTS:
        expect_drawn(panel(page, chart))
    page.get_by_role("row", name="true anomaly").first.get_by_role("link").click()
    expect(page.locator(".dot.lit text")).to_contain_text(["m0", "m1"])
    expect_drawn(panel(page, "Observed against expected"))


def test_an_evaluation_of_series_without_times_has_a_report(report):
    write_series("past.csv", slice(PAST), timed=False)
    write_series("later.csv", slice(PAST, None), timed=False)
    page, printed = report("series", "evaluate", "past.csv", "later.csv", "--detector", "graph,zscore")
    figures = next(line.split() for line in printed.splitlines() if line.split()[0] == "graph")
    expect(panel(page, "Measures").get_by_role("row", name="graph").get_by_role("cell")).to_contain_text(figures)
    for chart in CHARTS:
        expect_drawn(panel(page, chart))
    expect(page.get_by_role("row", name="true anomaly").first).to_contain_text("diverged")


def test_a_report_is_refused_before_the_work_unless_it_ends_in_html():
    with pytest.raises(InputError, match=r"ends in \.html"):
        oddlink("evaluate", "edges.csv", "--report", "edges.csv")


def rows_of(t, score, label, group):
    return pl.DataFrame({"t": t, "score": score, "label": pl.Series(label, dtype=pl.Boolean), "group": group})


def test_the_trade_counts_each_group_once_at_its_highest_score():
    t = [0.0, 1.0, 2.0, 3.0, 2 * 86_400.0]
    rows = rows_of(t, [2.5, 4.0, 3.0, 3.5, 0.0], [False, True, False, None, True], list("aabcd"))
    trade = trade_of(rows, 3.0)
    at = [trade.thresholds.index(threshold) for threshold in (3.0, 3.1, 4.0)]
    assert [trade.incidents[each] for each in at] == [1.5, 1.0, 0.5]
    assert [trade.false_incidents[each] for each in at] == [1.0, 0.5, 0.0]
    assert [trade.caught[each] for each in at] == [0.5, 0.5, 0.5]


def test_precision_is_that_of_the_highest_threshold_that_reaches_a_recall():
    line = line_of("", np.array([True, False, True, False]), np.array([4.0, 3.0, 2.0, 1.0]))
    assert line.precision == [1.0] * 101 + [0.6667] * 100


def test_one_wrong_clock_neither_squeezes_the_chart_nor_loses_its_score():
    t = [0.0, *(1e9 + np.arange(9999.0))]
    course = course_of(rows_of(t, [7.0] + [1.0] * 9999, [None] * 10_000, t))
    assert course.t[0] == 1e9
    assert 500 < len(course.t) < 700
    assert max(course.normal) == 7.0
