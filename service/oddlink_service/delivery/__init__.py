"""The ways out: incidents sent on to the tools that a SOC already watches."""
