"""A made-up company's logons, with labelled attacks. `simulation.simulate` is the way in."""
