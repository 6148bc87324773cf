"""`send` and `admin` on a set of series."""

import polars as pl

from oddlink.series.scorer import SeriesScorer
from oddlink.series.synthetic import metrics
from oddlink.series.train import train
from oddlink_service.client import Client
from tests.command import oddlink


def test_send_posts_wide_files_in_time_order_and_admin_works_the_switches(service, tmp_path):
    rows = metrics(700, 4, day=100)
    bundle, later = train(rows[:600]), rows[600:]
    frame = pl.DataFrame(later.values, later.names).with_columns(time=pl.Series(later.t).cast(pl.String))
    frame[50:].write_csv(tmp_path / "b.csv")
    pl.concat([frame[:50], frame[:1].with_columns(time=pl.lit("soon"))]).write_csv(tmp_path / "a.csv")

    def lines(*words):
        said = oddlink(*words, "--url", service.url, "--series", "sent").stdout
        return [line.split() for line in said.splitlines()]

    with Client(service.url, graph="sent", kind="series") as client:
        client.restore(bundle)
        sent = lines("send", tmp_path / "b.csv", tmp_path / "a.csv", "--batch-size", 30)
        assert ["accepted", "100"] in sent
        assert ["rejected", "1"] in sent
        served = service.http.get("/v1/series/sent/recent?limit=100").json()["score"]
        assert served == SeriesScorer(bundle.state()).score(later.batch()).score.tolist()
        assert ["frozen", "yes"] in lines("admin", "freeze")
        assert ["threshold", "4.5"] in lines("admin", "threshold", "fixed", 4.5)
        assert ["rows", "100"] in lines("admin", "show")
        lines("admin", "backup", "--out", tmp_path / "backup")
        assert {path.stat().st_mode & 0o777 for path in (tmp_path / "backup").iterdir()} == {0o600}
        client.delete()


def test_send_takes_a_folder_of_long_files(service, tmp_path):
    rows = metrics(700, 4, day=100)
    bundle, later = train(rows[:600]), rows[600:]
    long = pl.DataFrame(later.values, later.names).with_columns(t=later.t).unpivot(index="t")
    for name, part in zip("ab", long.sort("t").iter_slices(200), strict=True):
        part.write_csv(tmp_path / f"{name}.csv")
    with Client(service.url, graph="long", kind="series") as client:
        client.restore(bundle)
        oddlink("send", tmp_path, "--by", "variable", "--url", service.url, "--series", "long")
        served = service.http.get("/v1/series/long/recent?limit=100").json()["score"]
        assert served == SeriesScorer(bundle.state()).score(later.batch()).score.tolist()
        client.delete()
