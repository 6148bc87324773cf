"""Times oddlink through the interfaces that users call, beside its peers on the same stream in the same run."""
