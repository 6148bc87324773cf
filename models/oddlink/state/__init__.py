"""All that a scorer remembers, in a form that can be stored a little at a time."""
