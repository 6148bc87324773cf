"""The console in headless Chromium: from a change of address to the drawn view, on a small graph and a crowded one."""

import statistics

from scripts.benchmark.bench import Bench
from tests.console.site import ADMIN, Tab, chromium, incident_of, save_bundles, serving

REPEATS = 7
# Timed in the page: the driver's own polling would add more than a view takes.
OPEN = """async ([view, selector]) => {
    const deadline = performance.now() + 30000;
    const frame = async () => {
        if ((await new Promise(requestAnimationFrame)) > deadline) throw new Error(`${view} was not drawn`);
    };
    location.hash = `#/${view.split("/", 2).join("/")}/mutes`;
    while (document.querySelector("h1")?.textContent !== "Mutes" || !document.querySelector(".panel")) await frame();
    const started = performance.now();
    location.hash = `#/${view}`;
    while (!document.querySelector(selector)) await frame();
    await frame();
    return performance.now() - started;
}"""


def run(bench: Bench) -> None:
    save_bundles(bench.folder)
    with serving(bench.folder) as service, chromium() as browser:
        long = incident_of(service, "brute-force/fast")[0]
        views = {
            "the demo's queue": ("graphs/default/incidents", "a.row"),
            f"an incident of {long['alert_count']} alerts": (f"graphs/default/incidents/{long['id']}", ".tabs"),
            "overview, 10,000 incidents": ("graphs/crowded", "a.row"),
            "queue, 10,000 incidents": ("graphs/crowded/incidents", "a.row"),
            "the same, filtered by text": ("graphs/crowded/incidents?text=ce-77", "a.row"),
            "a node of 50,000 peers": ("graphs/crowded/nodes/hub", ".box"),
        }
        page = Tab(browser).sign_in(service.url, ADMIN)
        for name, view in views.items():
            waits = [page.evaluate(OPEN, list(view)) for _ in range(REPEATS)]
            bench.show(name, f"p50 {statistics.median(waits):.0f} ms, first {waits[0]:.0f} ms")
