import doctest
import json
import re

import pytest

from oddlink.errors import InputError
from oddlink.events.batch import Column, unpack_numbers
from oddlink.events.files import read_history
from oddlink.events.logs import names as module
from oddlink.events.logs.columns import logon_batch
from oddlink.events.logs.files import read_logs
from oddlink.events.logs.names import Names
from oddlink.events.logs.rules import load_naming
from tests.logs.reading import at, one, parties, read, why
from tests.logs.written import lines

NAMES = """
default_domain = "corp"
keep_host_domains = ["staging.example"]
[domains]
corp = ["ad.contoso.example", "CONTOSO"]
[users]
"alice@corp" = ['CORP\\a.smith']
[hosts]
ws1 = ["10.8.0.5", "WS1-OLD", "2001:DB8:0::1"]
vpn = ["10.8.0.0/16", "2001:db8:1::/48"]
lab = "10.8.9.0/24"
"""
MAPPING = """
time = "When"
time_format = "%d/%m/%Y %H:%M:%S"
user = "who.name"
source = ["ip", "device"]
destination = "app"
outcome = "code"
success = [0, "ok"]
[only]
action = ["login"]
[attributes]
auth = "method"
"""


def loaded(folder, names=None, mapping=None, base=None):
    paths = [text and folder / name for name, text in (("names.toml", names), ("mapping.toml", mapping))]
    for path, text in zip(paths, (names, mapping), strict=True):
        if text:
            path.write_text(text, "utf-8-sig")
    return json.loads(json.dumps(load_naming(*paths, base)))


def test_the_example_holds():
    assert doctest.testmod(module) == (0, 3)


def test_accounts_of_other_domains_of_each_host_and_of_another_case_on_unix_stay_apart():
    user = Names().user
    assert user("CORP\\alice") != user("PARTNER\\alice")
    assert user("Alice") != user("alice") == user("ALICE", any_case=True)
    local = [("WS1\\Administrator", ""), (".\\administrator", ""), ("Administrator", "-"), ("ADMINISTRATOR", "ws1")]
    assert {user(*spelled, "WS1.corp.example", True) for spelled in local} == {"administrator@ws1"}
    assert user("SYSTEM", "NT AUTHORITY", "ws2") == "system@ws2"


def test_addresses_at_public_mail_providers_keep_their_whole_domain():
    user = Names().user
    spelled = ["bob@mail.ru", "bob@mail.com", "bob@yahoo.fr", "bob@yahoo.co.uk", "bob@gmail.com"]
    assert [user(name.upper()) for name in spelled] == spelled
    assert user("MAIL\\bob") == user("bob@mail.corp.example") == "bob@mail"
    assert {user(name) for name in ("CORP\\alice", "alice@corp.example", "alice@CORP.COM")} == {"alice@corp"}
    assert Names({"domains": {"sky": "sky.com"}}).user("bob@sky.com") == "bob@sky"


def test_full_names_that_come_to_one_are_told_with_the_rule_that_parts_them(tmp_path):
    def read_with(naming):
        names = Names(naming)
        hosts = {names.host(name) for name in ("web1", "web1.prod.example", "WEB1.test.example", "db.prod.example")}
        return hosts, {names.user(name) for name in ("bo@cs.a.example", "bo@cs.b.example")}, names.shortened.notes()

    hosts, users, (of_hosts, of_domains) = read_with(None)
    assert (hosts, users) == ({"web1", "db"}, {"bo@cs"})
    assert "web1.prod.example and web1.test.example are read as the one host web1" in of_hosts
    host_rule, domain_rule = (re.search("put (.*?) (in|under) ", note)[1] for note in (of_hosts, of_domains))
    parted = read_with(loaded(tmp_path, f"{host_rule}\n[domains]\n{domain_rule}"))
    assert parted == ({"web1", "web1.test.example", "db"}, {"bo@cs", "bo@cs.b.example"}, [])


def test_a_mapped_number_reaches_the_model_from_a_request_as_from_a_file(tmp_path):
    naming = loaded(tmp_path, mapping='time = "t"\nuser = "a"\ndestination = "b"\n[attributes]\nsize = "kb"')
    records = [{"t": 1_700_000_000, "a": "ann", "b": "crm", "kb": size} for size in (1.5, 2, "3,25")]
    (tmp_path / "app.log").write_text(lines(records))
    columns = [Column("size", "numeric")]
    assert read_history([tmp_path / "app.log"], naming=naming).frame["size"].to_list() == [1.5, 2, 3.25]
    batch = logon_batch(read(*records, naming=naming, columns=columns).logons, columns, 0)
    assert unpack_numbers(batch.numeric["size"]).tolist() == [1.5, 2, 3.25]
    assert "size: must be a number" in why(records[0] | {"kb": "big"}, "rejected", naming=naming, columns=columns)


def test_a_field_of_the_mapping_that_no_record_has_is_named(tmp_path):
    naming = loaded(tmp_path, mapping='time = "t"\nuser = "a"\ndestination = "b"\noutcome = "result"')

    def notes(text):
        (tmp_path / "app.csv").write_text(text)
        return " ".join(read_logs([tmp_path / "app.csv"], naming=naming).notes())

    assert "spelling" not in notes("t,a,b,result\n1700000000,ann,crm,denied\n1700000001,ann,crm,")
    assert "in result, the mapping's field for outcome" in notes("t,a,b,status\n1700000000,ann,crm,denied")
    with pytest.raises(InputError, match="The mapping looks for the fields t, a, b"):
        notes("t,who,b\n1700000000,ann,crm")


@pytest.mark.parametrize(
    "name",
    ["", " ", "-", "?", "LOCAL", "Unknown", "localhost.localdomain", "127.0.0.9", "::1", "::ffff:127.0.0.1", "0.0.0.0"],
)
def test_a_placeholder_is_no_host(name):
    assert Names().host(name) == ""


def test_a_placeholder_is_no_account_with_a_domain_or_without():
    names = Names()
    assert {names.user("-", "CORP"), names.user("?@?"), names.user("CORP\\"), names.given_user("Unknown")} == {""}


def test_spellings_of_one_host_are_one_name():
    names = Names()
    assert {names.host("WS1."), names.principal("WS1$"), names.principal("MSSQLSvc/ws1.corp.example:1433")} == {"ws1"}
    assert {names.host(name) for name in ("10.0.0.5:445", "[::ffff:10.0.0.5]:22", "::FFFF:a00:5")} == {"10.0.0.5"}
    assert names.host("FE80:0::1%12") == "fe80::1"


def test_a_names_file_joins_aliases_and_the_narrowest_range_wins(tmp_path):
    names = Names(loaded(tmp_path, NAMES))
    spelled = [
        "::ffff:10.8.0.5",
        "ws1-old.corp.example",
        "2001:db8::1",
        "10.8.0.6",
        "2001:db8:1::9",
        "10.8.9.1",
        "10.9.0.1",
    ]
    assert list(map(names.host, spelled)) == ["ws1", "ws1", "ws1", "vpn", "vpn", "lab", "10.9.0.1"]
    assert names.host("WS1.staging.example") == "ws1.staging.example"
    accounts = ["alice", "CONTOSO\\Alice", "alice@ad.contoso.example", "A.Smith@corp.example"]
    assert set(map(names.user, accounts)) == {"alice@corp"}
    assert (names.given_host("10.8.0.6"), names.given_host("vpn"), names.given_user("a.smith@corp")) == (
        "vpn",
        "vpn",
        "alice@corp",
    )


def test_a_file_takes_the_place_of_its_own_part_of_a_bundles_rules(tmp_path):
    base = loaded(tmp_path, NAMES, MAPPING)
    assert loaded(tmp_path, base=base) == base
    assert loaded(tmp_path, 'timezone = "UTC"', base=base) == {"timezone": "UTC", "mapping": base["mapping"]}


@pytest.mark.parametrize(
    ("names", "mapping", "cause"),
    [
        ("[host]", None, "unknown field `host`"),
        ('timezone = "Mars/Olympus"', None, "not a time zone"),
        ('[hosts]\na = "10.0.0.0/40"', None, "10.0.0.0/40"),
        ('[hosts]\na = "b"\nb = "c"', None, "'b' stands for both"),
        ('[hosts]\ntimezone = "Europe/Paris"', None, "move `timezone` to the top"),
        ('[users]\nthomas = "CORP\\tom"', None, "single quotes"),
        (None, 'user = "a"\nsource = "b"\n[attributes]\nsuccess = "ok"', "move `success` to the top"),
        ("hosts: {}", None, "cannot be read as TOML"),
        (None, 'user = "a"', "at least two"),
        (None, 'user = "a"\nsource = "b"\n[attributes]\ntime = "c"', "cannot be called 'time'"),
    ],
)
def test_a_mistake_in_either_file_is_named(tmp_path, names, mapping, cause):
    with pytest.raises(InputError, match=cause):
        loaded(tmp_path, names, mapping)


def test_a_mapping_reads_json_and_csv_as_people_save_it_alike(tmp_path):
    naming = loaded(tmp_path, mapping=MAPPING)
    record = {"When": "03/04/2026 10:00:00", "who": {"name": "CORP\\007"}, "ip": "-", "device": "WS1", "app": "CRM"}
    record |= {"code": 17, "action": "Login", "method": "OTP"}
    logon = one(record, naming=naming)
    assert (logon.time, *parties(logon)) == (at(2026, 4, 3, 10), "007@corp", "ws1", "crm", True)
    assert logon.attributes == {"auth": "otp"}
    table = (
        "Sign-ins of April\r\n\r\n when ;WHO.NAME;ip;device;app;code;action;method;note\r\n;;;;;;;;\r\n"
        '03/04/2026 10:00:00;CORP\\007;-;WS1;CRM;17;Login;OTP;"two\r\nlines; quoted"\r\nshort;row\r\n'
    )
    reader = read(text=table, naming=naming)
    assert reader.logons == [logon]
    assert [(cause.cause, cause.line) for cause in reader.tally.commonest("rejected")] == [
        ("2 cells in a row of 9 columns", 7)
    ]
    assert "action" in why(record | {"action": "logout"}, "ignored", naming=naming)
    assert "time_format" in why(record | {"When": "2026-04-03"}, "rejected", naming=naming)


def test_a_mapping_can_name_the_columns_of_a_log_with_no_header(tmp_path):
    naming = loaded(tmp_path, mapping='columns = ["t", "a", "b"]\ntime = "t"\nuser = "a"\ndestination = "b"')
    assert [parties(logon) for logon in read("1,NA,x", "2,b,y", naming=naming).logons] == [
        ("NA", "", "x", False),
        ("b", "", "y", False),
    ]


def history_of_logons(folder, logons, **options):
    """Each is a verdict, a user and a host."""
    line = "2026-03-02T02:14:07Z {2} sshd[1]: {0} password for {1} from 10.0.0.5 port {port} ssh2"
    (folder / "auth.log").write_text(lines(line.format(*logon, port=port) for port, logon in enumerate(logons)))
    return read_history([folder / "auth.log"], **options)


@pytest.mark.parametrize("step", [1, -1])
def test_a_history_gives_a_short_name_to_one_full_name_whatever_its_order(tmp_path, step):
    logons = [
        ("Accepted", "alice@corp.evil.example", "web1.test.example"),
        ("Accepted", "alice@corp.example", "web1.prod.example"),
        ("Accepted", "CORP\\alice", "WEB1"),
        *(("Failed", f"guess{number}@corp.evil.example", "db.prod.example") for number in range(9)),
    ]
    history = history_of_logons(tmp_path, logons[::step])
    assert history.frame.select("user", "destination").rows()[::step][:3] == [
        ("alice@corp.evil.example", "web1.test.example"),
        ("alice@corp", "web1"),
        ("alice@corp", "web1"),
    ]
    assert "web1" not in json.dumps(history.naming)
    names = Names(history.naming)
    assert [names.host(name) for name in ("db.test.example", "new.test.example")] == ["db.test.example", "new"]
    assert names.user("Administrator", "WEB1", "web1.test.example") == "administrator@web1.test.example"
    rules = [re.search(r"put (.*) under (\S+)", note) for note in history.notes if "is not read as" in note]
    joined = Names(loaded(tmp_path, "\n".join(f"{rule[2]}\n{rule[1]}" for rule in rules), base=history.naming))
    assert (joined.user("alice@corp.evil.example"), joined.host("web1.test.example")) == ("alice@corp", "web1")
    assert joined.host("db.test.example") == "db.test.example"


def test_a_realm_and_a_mail_domain_with_the_same_accounts_stay_one(tmp_path):
    logons = [("Accepted", f"u{number}@corp.{end}", "db") for number in range(5) for end in ("local", "example")]
    assert history_of_logons(tmp_path, logons).frame["user"].n_unique() == 5


def test_only_training_settles_names_and_a_retraining_keeps_what_was_settled(tmp_path):
    naming = history_of_logons(tmp_path, [("Accepted", "ann", "db.test.example")]).naming
    later = [("Accepted", "ann", f"{host}.example") for host in ("db.prod", "web1.prod", "web1.test")]
    scored, trained = (history_of_logons(tmp_path, later, naming=naming, training=each) for each in (False, True))
    assert scored.frame["destination"].to_list() == ["db.prod.example", "web1", "web1"]
    assert trained.frame["destination"].to_list() == ["db.prod.example", "web1", "web1.test.example"]
