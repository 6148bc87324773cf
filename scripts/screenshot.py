"""`python -m scripts.screenshot FILE.png`: the console on the demo's intrusion."""

import argparse
import tempfile
from pathlib import Path

from oddlink_service.cli.demo_report import INTRUSION
from tests.console.site import ADMIN, LAPTOP, Tab, chromium, expect_drawn, incident_of, panel, save_bundles, serving


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m scripts.screenshot", description=__doc__)
    parser.add_argument("file", type=Path)
    file = parser.parse_args().file
    with tempfile.TemporaryDirectory() as folder:
        save_bundles(Path(folder))
        with serving(Path(folder)) as service, chromium() as browser:
            incident, _ = incident_of(service, INTRUSION)
            page = Tab(browser).sign_in(f"{service.url}/#/graphs/default/incidents/{incident['id']}", ADMIN)
            expect_drawn(panel(page, "Usual, and what happened"))
            last = panel(page, "Neighbors implicated").bounding_box()
            clip = {"x": 0, "y": 0, "width": LAPTOP["width"], "height": last["y"] + last["height"] + 12}
            page.screenshot(path=file, full_page=True, clip=clip)


main()
