"""Attacks to post to a running service."""

GRAPH = "/v1/graphs/default"


def spray(service, source, start, accounts=60):
    """Fail as many accounts from one host. Returns a result for each logon."""
    events = [
        {"time": start + n, "user": f"{source}-{n}", "source": source, "destination": f"{source}-gate"}
        | {"outcome": "failure", "id": f"{source}:{start}:{n}"}
        for n in range(accounts)
    ]
    return service.http.post(f"{GRAPH}/events?results=true", json=events).raise_for_status().json()["results"]


def incident_of(service, source):
    """The latest one that names a host."""
    return service.http.get(f"{GRAPH}/incidents", params={"node": source}).raise_for_status().json()["incidents"][0]
