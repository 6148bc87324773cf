"""One name for each account and each host, however a log spells it. Nothing is looked up on the network.

>>> names = Names()
>>> names.user("CORP\\\\alice"), names.user("alice@corp.example"), names.user("ALICE", "CORP")
('alice@corp', 'alice@corp', 'alice@corp')
>>> names.host("WS1"), names.host("ws1.corp.example"), names.host("::ffff:10.0.0.5"), names.host("::1")
('ws1', 'ws1', '10.0.0.5', '')
"""

import functools
import ipaddress
import re
import socket
import zoneinfo
from typing import Any

from oddlink.errors import InputError
from oddlink.events.batch import MAX_NAME_BYTES
from oddlink.events.logs.rules import listed, rules_of
from oddlink.events.logs.shortened import Shortened

PLACEHOLDERS = frozenset(("", "-", "?", "local", "unknown", "localhost", "null", "(null)", "(empty)", "n/a"))
"""What logs write where they have no name. As a node, each would be the graph's biggest hub."""

_IPV4_IN_IPV6 = bytes(10) + b"\xff\xff"
_NOWHERE = (bytes(4), bytes(16), bytes(15) + b"\x01")
_ADDRESS = re.compile(r"([0-9.]{7,15})(?::[0-9]+)?|\[?([0-9a-f]*:[0-9a-f:.]+)(?:%[^\]]*)?(?:\](?::[0-9]+)?)?")
"""With a port, brackets or an interface, or without."""
_LOCAL_DOMAINS = frozenset((".", "builtin", "workgroup", "localhost", "nt-autorität", "nt-myndighet"))
"""So is any domain with a space: NT AUTHORITY in most languages, NT SERVICE, Window Manager, IIS APPPOOL."""
LOCAL_ACCOUNTS = frozenset(("administrator", "guest", "system"))
"""Each Windows machine has its own. Named without a domain, they are the machine's."""
_MAIL_PROVIDER = re.compile(
    r"(?:126|163|aim|aol|att|bk|bluewin|btinternet|comcast|daum|e?mail|fastmail|foxmail|free|freenet|gmail|gmx"
    r"|googlemail|hanmail|hey|hotmail|icloud|inbox|interia|laposte|libero|list|live|mac|mailbox|me|msn|naver|o2|onet"
    r"|orange|outlook|pm|posteo|proton|protonmail|qq|rambler|rediffmail|seznam|sina|sky|sohu|t-online|terra|tiscali"
    r"|tuta|tutanota|ukr|uol|verizon|virgilio|wanadoo|web|wp|ya|yahoo|yandex|ymail|zoho)"
    r"\.(?:com|net|org|(?:com?\.|ne\.)?[a-z]{2})"
)
"""Anyone can have an address at these, so `bob@mail.ru` is not `bob@mail.com`, nor the `bob` of a domain `MAIL`."""
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_CACHED = 1 << 16


class Names:
    """The default rules, then those of a graph's `naming`. Each method gives "" for a name that is no node."""

    def __init__(self, naming: dict[str, Any] | None = None, *, settling: bool = False) -> None:
        self.rules = rules = rules_of(naming)
        self.shortened = Shortened(rules.settled, settling=settling)
        self.zone = zoneinfo.ZoneInfo(rules.timezone) if rules.timezone else None
        self._domains = {other: name.lower() for other, name in _by_alias(rules.domains).items()}
        self._kept = tuple("." + domain.lower().strip(".") for domain in rules.keep_host_domains)
        cached = functools.lru_cache(_CACHED)
        self._machine, self._domain = cached(self._machine_of), cached(self._domain_of)
        self._users = _by_alias(rules.users)
        self._users = {self._account(other, "", "", True): name for other, name in self._users.items()} | self._users
        self._hosts = {
            _spelled(address) if (address := _address(other)) else other: name
            for other, name in _by_alias(rules.hosts).items()
        }
        self._hosts.pop("", None)
        self._ranges = _by_prefix(self._hosts)
        self.user, self.host, self.service = cached(self._user), cached(self._host), cached(self._service)
        self.given_user, self.given_host = cached(self._given_user), cached(self._given_host)

    def _user(self, name: str, domain: str = "", host: str = "", any_case: bool = False) -> str:
        """`name@domain`, or `name@host` for an account local to `host`. A bare Unix name keeps its case."""
        return self._given_user(_fitted(self._account(name, domain, host, any_case)))

    def _account(self, name: str, domain: str, host: str, any_case: bool) -> str:
        name = name.strip().rstrip("\\" if "@" in name else "")
        if "\\" in name:
            domain, _, name = name.rpartition("\\")
        if (sign := name.rfind("@")) > 0:
            name, domain = name[:sign], name[sign + 1 :]
        if name.lower() in PLACEHOLDERS:
            return ""
        domain, host = domain.strip(" \\").lower(), self._machine(host)
        if domain in _LOCAL_DOMAINS or " " in domain or (host and domain in (host, _first_label(host))):
            domain, any_case = host, True
        elif domain not in PLACEHOLDERS:
            self.shortened.add_account(name, domain)
            domain = self._domain(domain)
        elif any_case and host and name.lower() in LOCAL_ACCOUNTS:
            domain = host
        else:
            domain = self._domain(self.rules.default_domain.lower())
        return f"{name.lower()}@{domain}" if domain else name.lower() if any_case else name

    def _domain_of(self, domain: str) -> str:
        domain = domain.rstrip(".")
        if domain in self._domains or _MAIL_PROVIDER.fullmatch(domain):
            return self._domains.get(domain, domain)
        name = self.shortened.name("domain", _first_label(domain), domain)
        return self._domains.get(name, name)

    def _host(self, name: str) -> str:
        """A machine: an address, or a name without its domain."""
        return self._hosts.get(name.strip().lower()) or self._given_host(_fitted(self._machine(name)))

    def _machine_of(self, name: str) -> str:
        name = name.strip().lstrip("\\").rstrip(".$").lower()
        if address := _address(name):
            return _spelled(address)
        short = name if name.endswith(self._kept) else _first_label(name)
        if short in PLACEHOLDERS:
            return ""
        return short if name in self._hosts else self.shortened.name("host", short, name)

    def _service(self, name: str) -> str:
        """An application, a role or a cloud service. Its dots are part of its name."""
        return self._given_host(_fitted(name.lower()))

    def principal(self, name: str) -> str:
        """The destination that a Kerberos service names: `WS1$`, `cifs/ws1.corp.example`, or a service's account."""
        name = name.partition("@")[0]
        kind, _, rest = name.partition("/")
        if kind.lower() == "krbtgt":
            return ""
        if rest:
            return self.host(rest.partition("/")[0].partition(":")[0])
        return self.host(name) if name.endswith("$") else self.service(name)

    def _given_user(self, name: str) -> str:
        """A normalised event's user: as it is written, bar placeholders and aliases."""
        name = name.strip()
        return "" if name.lower() in PLACEHOLDERS else self._users.get(name.lower(), name)

    def _given_host(self, name: str) -> str:
        """A normalised event's source or destination: as it is written, bar placeholders, aliases and ranges."""
        name = name.strip()
        lower = name.lower()
        address = _address(lower)
        if address is None:
            return "" if lower in PLACEHOLDERS else self._hosts.get(lower, name)
        name = _spelled(address)
        if not name or name in self._hosts:
            return self._hosts.get(name, "")
        for (size, host_bits), networks in self._ranges.items():
            if size == len(address) and (alias := networks.get(int.from_bytes(address) >> host_bits)):
                return alias
        return name


def checked(field: str, name: str) -> str:
    """Refuse a name or an id that a batch cannot hold."""
    if "\0" in name:
        raise InputError(f"{field}: holds a NUL character")
    if len(name) > MAX_NAME_BYTES // 4 and len(name.encode()) > MAX_NAME_BYTES:
        raise InputError(f"{field}: longer than {MAX_NAME_BYTES} bytes")
    return name


def _fitted(name: str) -> str:
    """An attacker chooses the name of a failed logon. One too long or too odd to keep must not hide the attempt."""
    if name.isascii() and name.isprintable():
        return name.strip()[:MAX_NAME_BYTES]
    return _CONTROL.sub("\ufffd", name.strip()).encode()[:MAX_NAME_BYTES].decode(errors="ignore")


def _first_label(name: str) -> str:
    label = name.partition(".")[0]
    return name if not label or label.isdigit() else label


def _address(name: str) -> bytes | None:
    """4 bytes or 16. `ipaddress` would take ten times as long, for each new source."""
    found = _ADDRESS.fullmatch(name)
    if not found:
        return None
    try:
        address = socket.inet_pton(socket.AF_INET if found[1] else socket.AF_INET6, found[1] or found[2])
    except OSError:
        return None
    return address.removeprefix(_IPV4_IN_IPV6)


def _spelled(address: bytes) -> str:
    """Empty for loopback, and for no address."""
    if address in _NOWHERE or (len(address) == 4 and address[0] == 127):
        return ""
    return socket.inet_ntop(socket.AF_INET if len(address) == 4 else socket.AF_INET6, address)


def _by_alias(table: dict[str, str | list[str]]) -> dict[str, str]:
    return {other.strip().lower(): name for name, others in table.items() for other in (name, *listed(others))}


def _by_prefix(hosts: dict[str, str]) -> dict[tuple[int, int], dict[int, str]]:
    """The ranges by the bytes of an address and by size, the narrowest first."""
    ranges: dict[tuple[int, int], dict[int, str]] = {}
    for other, name in hosts.items():
        if "/" in other and _address(other.partition("/")[0]):
            network = ipaddress.ip_network(other, strict=False)
            host_bits = network.max_prefixlen - network.prefixlen
            of_this_size = ranges.setdefault((network.max_prefixlen // 8, host_bits), {})
            of_this_size[int(network.network_address) >> host_bits] = name
    return dict(sorted(ranges.items()))
