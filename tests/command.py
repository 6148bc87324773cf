"""The `oddlink` command, run in the test's own process."""

from typer.testing import CliRunner

from oddlink_service.cli.main import app


def oddlink(*arguments):
    """Gives its `stdout` and `stderr`. An error that it would print is raised."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result
