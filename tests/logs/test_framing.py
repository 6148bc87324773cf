import json

import pytest

from oddlink.events.logs.reader import TooManyRecordsError
from tests.logs import written
from tests.logs.reading import read

EVENTS = [written.ocsf(logon) | {"message": 'a "quoted" }{ brace\n'} for logon in written.made(5)]
TEXTS = [json.dumps(event) for event in EVENTS]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(EVENTS),
        json.dumps(EVENTS, indent=2),
        json.dumps(EVENTS, indent=0),
        "[\n" + ",\n".join(TEXTS) + "\n]",
        "".join(TEXTS),
        "\r\n\r\n".join(TEXTS) + "\r\n",
        "\ufeff" + "\n".join(json.dumps(event, indent=1) for event in EVENTS),
        json.dumps(EVENTS[:2]) + "\n" + json.dumps(EVENTS[2:]),
        json.dumps({"Records": EVENTS}, indent=2),
        '{"records": [\n' + ",\n".join(TEXTS) + "\n]}",
        json.dumps({"hits": {"hits": [{"_source": event} for event in EVENTS]}}),
        "".join(json.dumps({"event": event, "source": "x", "time": 5}) for event in EVENTS),
        json.dumps([{"message": text, "host": "relay"} for text in TEXTS]),
        json.dumps(TEXTS),
    ],
    ids=range(14),
)
def test_every_framing_gives_the_same_logons(text):
    reader = read(text=text)
    assert reader.logons == read(*EVENTS).logons
    assert (len(reader.logons), reader.tally.totals) == (5, {})


@pytest.mark.parametrize("damage", [TEXTS[0][:40], TEXTS[0][:-1], '{"a": 1,', '{"a": nope}', '{"a": 1e999}', "42 nope"])
def test_a_damaged_line_costs_only_itself_and_is_found_by_its_number(damage):
    reader = read(*TEXTS[:2], damage, *TEXTS[2:])
    [cause] = reader.tally.commonest("rejected")
    assert (len(reader.logons), cause.count, cause.line, cause.sample) == (5, 1, 3, damage)


@pytest.mark.parametrize("joined", ["[{}]".format, str])
@pytest.mark.parametrize("damage", ['{"a": NaN}', '{"a": "\\ud800"}', "7"])
def test_a_damaged_value_inside_one_line_costs_only_itself(joined, damage):
    reader = read(text=joined(("," if joined is not str else "").join([*TEXTS[:2], damage, *TEXTS[2:]])))
    assert (len(reader.logons), reader.tally.count("rejected")) == (5, 1)


@pytest.mark.parametrize(
    "text", ["[" * 50_000 + "{", '{"a":' * 50_000, '{"a":[' * 400 + "]}" * 400, '{"' + '\\"' * 50_000], ids=range(4)
)
def test_nesting_and_quoting_without_end_are_passed_over(text):
    reader = read(text, TEXTS[0])
    assert len(reader.logons) == 1
    assert reader.tally.totals.total() == 1


@pytest.mark.parametrize("layout", [" [ {} ] ".format, lambda text: text.replace("},{", "} {")])
@pytest.mark.parametrize("damage", ['{"a": 1e999}', '{"a": nope}'])
def test_a_long_line_reads_as_a_short_one_does(layout, damage):
    reader = read(text=layout(",".join([*TEXTS * 100, damage, *TEXTS])))
    assert reader.logons == read(*EVENTS).logons * 101
    assert [cause.sample for cause in reader.tally.commonest("rejected")] == [damage]


def test_an_empty_row_does_not_take_the_next_line_with_it():
    assert len(read(",,,,,,,,", written.lanl(written.made(1)[0])).logons) == 1


def test_reading_stops_at_the_most_records_allowed():
    repeated = "Mar  2 02:14:07 db1 sshd[9]: message repeated 999999 times: [ Failed none for a from 10.0.0.1 port 1]"
    assert len(read(repeated, most=1000).logons) == 1000
    with pytest.raises(TooManyRecordsError):
        read(repeated, "x", most=1000)
