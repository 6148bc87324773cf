"""All of oddlink that faces a user or a socket."""
