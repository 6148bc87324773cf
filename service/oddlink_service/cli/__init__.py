"""The `oddlink` command."""
