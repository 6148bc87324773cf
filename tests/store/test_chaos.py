"""The chaos script's short form: each kind of fault once, against real processes."""

import pytest

from scripts import chaos


@pytest.mark.parametrize(("topology", "faults"), [("standalone", 6), ("cluster", 1), ("sentinel", 1)])
def test_faults_lose_nothing_count_nothing_twice_and_leave_the_state_of_an_offline_replay(
    edge_bundle, topology, faults
):
    findings = chaos.run(topology, edge_bundle, faults)
    assert len(findings) == 6
    assert {name: number for name, number in findings.items() if number} == {}
