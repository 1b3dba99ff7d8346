"""`kubeling why` and `history` in this process, which spares each question a program's start."""

from click.testing import CliRunner

from kubeling_cli.__main__ import kubeling


def ask(*arguments):
    result = CliRunner().invoke(kubeling, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout
