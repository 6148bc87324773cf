import re
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from oddlink.alerting.mutes import bare
from oddlink_service.cli.demo_report import INTRUSION
from tests.console.site import (
    ADMIN,
    INCIDENTS,
    NAMES,
    PEERS,
    READER,
    STRANGER,
    demo_logons,
    expect_drawn,
    fact,
    heading,
    incident_of,
    panel,
    shown,
)
from tests.incidents.attacks import spray

GRAPH = "/v1/graphs/default"


def test_the_intrusion_shows_its_origin_and_path_and_its_verdict_is_kept(visit, service):
    incident, truth = incident_of(service, INTRUSION)
    path = [bare(node) for node in incident["path"]]
    assert set(path) <= {*truth["source"], *truth["destination"]}
    page = visit("graphs/default/incidents")
    page.get_by_role("link", name=incident["summary"]).click()
    expect(heading(page)).to_have_text(incident["summary"])
    assert page.url == f"{service.url}/#/graphs/default/incidents/{incident['id']}"
    expect(fact(page, "Origin")).to_have_text(path[0])
    expect(fact(page, "Path")).to_have_text(" → ".join(path))
    expect(page.locator(".box.origin text").first).to_have_text(path[0])
    expect(page.locator(".box.path text:not(.note)")).to_have_text(path[1:])
    expect(page.locator(".arrow.path, .arrow.trail")).to_have_count(len(path) - 1)
    expect(panel(page, "Parts of the score")).to_contain_text(f"{incident['score']:.1f} is")
    usual = panel(page, "Usual, and what happened")
    account = usual.get_by_role("button", pressed=True).inner_text()
    home = demo_logons()[0].filter(user=account)["source"].mode()
    expect(usual.get_by_role("row", name="Logs on from").get_by_role("link").first).to_have_text(home[0])
    expect(usual.get_by_text("new", exact=True).first).to_be_visible()

    page.get_by_role("button", name="Malicious").click()
    expect(page.get_by_role("button", name="Malicious", pressed=True)).to_be_visible()
    page.reload()
    expect(page.get_by_role("button", name="Malicious", pressed=True)).to_be_visible()
    assert service.http.get(f"{GRAPH}/incidents/{incident['id']}").json()["verdict"] == "malicious"


def test_a_scanner_is_muted_from_its_incident_until_the_mute_is_ended(visit, service):
    incident, truth = incident_of(service, "scan/fast")
    scanner = truth["source"].mode()[0]
    page = visit(f"graphs/default/incidents/{incident['id']}")
    page.get_by_role("button", name="Mute…").click()
    page.get_by_role("dialog").get_by_label("What").select_option(label=f"\u2068{scanner}\u2069 (host)")
    page.get_by_label("Note").fill("<b>Weekly</b> scan")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_be_hidden()
    page.reload()
    expect(page.get_by_text("is muted until")).to_contain_text(scanner)
    (mute,) = service.http.get(f"{GRAPH}/mutes").json()["mutes"]
    assert (mute["node"], mute["peer"]) == (f"host:{scanner}", None)
    assert mute["until"] - mute["created"] == pytest.approx(86_400, abs=120)

    page.get_by_role("link", name="Mutes").click()
    page.get_by_role("row", name="<b>Weekly</b> scan").get_by_role("button", name="End now").click()
    expect(page.get_by_text("Nothing is muted")).to_be_visible()
    assert service.http.get(f"{GRAPH}/mutes").json()["mutes"] == []


def test_a_neighbor_hangs_on_the_host_that_its_reason_names(visit):
    neighbor = {"node": "n", "of": "source", "reason": "reached b"}
    step = {"t": 0, "score": 4}
    alerts = [
        step | {"source": "a", "target": "b", "neighbors": [neighbor | {"of": "destination"}]},
        step | {"source": "b", "target": "c", "neighbors": [neighbor]},
    ]
    incident = {"path": ["a", "b", "c"], "steps": [], "alert_count": 2, "neighbors": [neighbor]}
    script = "async (props) => (await import('oddlink/draw/attack.js')).Attack(props).props.arrows"
    arrows = visit("graphs/names/mutes").evaluate(script, {"incident": incident, "alerts": alerts})
    assert [(each["from"], each["to"]) for each in arrows if each["role"] == "neighbor"] == [("n", "b")]


def test_an_incidents_own_logons_are_not_among_the_usual_hours(visit):
    logon = {"account": "user:a", "source": "host:b", "failed": False}
    alerts = [logon | {"t": 3600 + second} for second in (0, 1, 1, 2)] + [logon | {"t": 3700, "failed": True}]
    script = "async (all) => (await import('oddlink/draw/usual.js')).hoursWithout(...all)"
    given = [{"node": "user:a", "hours": [10, 8, 4]}, {"alert_count": 5}, alerts]
    assert visit("graphs/names/mutes").evaluate(script, given) == [10, 2, 4]


def test_the_first_graph_opens_with_its_figures_and_what_became_of_its_logs(visit, service):
    service.http.post(f"{GRAPH}/events", content="<i>no log line</i>").raise_for_status()
    about = service.http.get(GRAPH).json()
    page = visit("")
    expect(fact(page, "Edges accepted")).to_contain_text(f"{about['edges']:,}")
    assert page.url.endswith("/#/graphs/default")
    expect(fact(page, "Threshold")).to_contain_text(f"{about['threshold']:.2f}")
    expect(panel(page, "Health")).to_contain_text(about["model"])
    expect_drawn(panel(page, "Edges a second"))
    expect_drawn(panel(page, "Scores"))
    panel(page, "Logs").locator("summary").click()
    expect(page.get_by_text("<i>no log line</i>")).to_be_visible()


def test_the_status_counts_every_row_once(service):
    status = service.http.get(f"{GRAPH}/status").json()
    assert sum(status["score_counts"]) == status["accepted"] == service.http.get(GRAPH).json()["edges"]
    assert len(status["score_counts"]) == len(status["score_bounds"]) + 1


def test_a_new_incident_joins_the_queue_by_itself(visit, service):
    page = visit("graphs/default/incidents?text=newcomer")
    expect(page.get_by_text("No incident matches")).to_be_visible()
    results = spray(service, "newcomer", demo_logons()[1]["time"].max() + 60)
    assert any(result["alert"] for result in results)
    expect(page.locator("a.row")).to_contain_text("newcomer")


@pytest.mark.parametrize("name", NAMES, ids=range(len(NAMES)))
def test_a_name_stays_text_and_its_pages_open(visit, name):
    page = visit(f"graphs/names/incidents?node={quote(name, safe='')}")
    page.locator("a.row", has_text=shown(name)).click()
    expect(fact(page, "Origin")).to_have_text(shown(name))
    expect(heading(page)).to_contain_text(shown(name))
    page.locator(".box.origin").click()
    expect(heading(page)).to_have_text(shown(name))
    expect(fact(page, "Pairs")).to_have_text("8")
    page.get_by_label("Find a node").fill(name)
    page.keyboard.press("Enter")
    expect(page.locator("a.row").first).to_have_text(shown(name))
    expect(page.locator("#root img, #root script")).to_have_count(0)


def test_an_incident_is_found_judged_and_muted_from_the_keyboard(visit):
    page = visit("graphs/crowded/mutes")
    expect(heading(page)).to_have_text("Mutes")
    expect(page.get_by_label("Find a node")).to_be_visible()
    page.keyboard.press("/")
    page.keyboard.type("peer-4999\n")
    expect(page.locator("a.row")).to_have_count(11)
    page.keyboard.type("jjjk\n")
    expect(heading(page)).to_have_text("peer-49990")

    visit("graphs/crowded/incidents?order=oldest")
    expect(page.locator("a.row")).to_have_count(50)
    page.keyboard.type("jj\n")
    expect(heading(page)).to_contain_text("source-1 reached")
    for key in [*["Tab"] * 5, "Enter"]:
        page.keyboard.press(key)
    expect(page.get_by_role("button", name="Benign", pressed=True)).to_be_focused()
    for key in ("Tab", "Enter", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_text("is muted until")).to_contain_text("source-1")
    expect(page.get_by_role("button", name="Mute…")).to_be_focused()


def test_ten_thousand_incidents_are_paged_and_filtered_by_the_address(visit):
    page = visit("graphs/crowded/incidents")
    rows = page.locator("a.row")
    expect(page.get_by_role("heading", name=f"{INCIDENTS:,} incidents")).to_be_visible()
    expect(rows).to_have_count(50)
    page.get_by_role("link", name="Next page").first.click()
    expect(rows.first).to_contain_text(f"source-{INCIDENTS - 51} ")
    page.get_by_label("Text").press_sequentially("source-123")
    page.get_by_label("Order").select_option("oldest")
    expect(rows).to_have_count(11)
    page.reload()
    expect(rows).to_contain_text([f"source-{number} " for number in (123, *range(1230, 1240))])
    expect(page.get_by_label("Text")).to_have_value("source-123")
    page.get_by_role("link", name="Clear the filters").click()
    # The first is at 02:14 and they are ten minutes apart, so 131 fall on the first day.
    page.get_by_label("To", exact=True).fill("2026-03-02")
    expect(page.get_by_role("heading", name="131 incidents")).to_be_visible()


def test_a_node_of_fifty_thousand_peers_draws_only_a_few(visit):
    page = visit("graphs/crowded/nodes/hub")
    expect(fact(page, "Pairs")).to_have_text(f"{PEERS:,}")
    assert page.locator("main *").count() < 1000
    page.get_by_label("Filter these pairs").fill(f"peer-{PEERS - 1}")
    expect(panel(page, "Pairs").get_by_role("link")).to_have_text([f"peer-{PEERS - 1}"])


def test_series_that_drift_apart_are_lit_and_drawn_against_what_was_expected(visit):
    page = visit("series/metrics")
    lit = page.locator(".dot.lit text")
    expect(lit).to_contain_text(["m0", "m1"])
    expect(page.locator(".dot")).to_have_count(12)
    page.locator("a.row").first.click()
    expect(page).to_have_url(re.compile(r"#/series/metrics/incidents/\d+$"))
    expect(page.get_by_text("The incident is shaded")).to_be_visible()
    expect(lit).to_contain_text(["m0", "m1"])
    expect_drawn(panel(page, "Observed against expected"))
    page.locator(".dot", has_text="m7").locator("circle").click()
    expect(heading(page)).to_have_text("m7")
    expect_drawn(panel(page, "Observed against expected"))


def test_a_wrong_token_is_refused_and_a_readers_cannot_give_verdicts(tab, service):
    page, url = tab.page, f"{service.url}/#/graphs/names/incidents/1"
    page.goto(url)
    page.get_by_label("Token", exact=True).fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("The token is not known.")
    tab.sign_in(url, READER)
    page.get_by_role("button", name="Benign").click()
    expect(page.get_by_role("alert")).to_contain_text("needs a token with the role admin")
    page.get_by_role("button", name="Sign out").click()
    page.reload()
    tab.sign_in(service.url, STRANGER)
    expect(heading(page)).to_have_text("There is no graph yet")
    assert not any(READER in url for url in tab.requests)


def test_wrong_addresses_and_an_outage_say_what_to_do(tab, service):
    page = tab.sign_in(f"{service.url}/#/graphs/absent", ADMIN)
    expect(heading(page)).to_have_text("There is no graph called absent")
    for view, link in (("incidents/999", "Open the queue"), ("nodes/nobody", "Look for names like it")):
        page.goto(f"{service.url}/#/graphs/names/{view}")
        expect(page.get_by_role("link", name=link)).to_be_visible()
    page.goto(f"{service.url}/#/graphs/names/incidents")
    expect(page.locator("a.row")).to_have_count(len(NAMES))
    tab.context.set_offline(True)
    expect(page.get_by_role("alert")).to_contain_text("The service does not answer")
    expect(page.locator("a.row")).to_have_count(len(NAMES))
    tab.context.set_offline(False)
    expect(page.get_by_text("Live", exact=True)).to_be_visible()


def test_the_policy_stops_markup_and_inline_scripts(tab, service):
    policy = tab.page.goto(service.url).headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert not re.search(r"unsafe|\*|data:|https?:", policy)
    attempt = "() => { try { document.body.innerHTML = '<b>x</b>' } catch (error) { return error.name } }"
    assert tab.page.evaluate(attempt) == "TypeError"


def test_only_the_consoles_own_files_are_served(service):
    assert "MIT License" in service.http.get("/console/vendor/LICENSES.txt").text
    for path in ("%2e%2e/routes.py", "%2fetc/passwd", "app", "%00"):
        assert service.http.get(f"/console/{path}").status_code == 404
