"""Authentication logs as logons: framing, then envelopes, then a format, then names."""
