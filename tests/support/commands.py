"""Run the command line in the test's own process."""

import json

import pytest
from typer.testing import CliRunner

from sapwood.cli import app


def invoke(line, code=0, stdin=None):
    result = CliRunner().invoke(app, line.split(), input=stdin, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def run(line, code=0, stdin=None):
    """What it prints: its results, or its error."""
    result = invoke(line, code, stdin)
    return result.stderr if code else result.stdout


def run_json(line):
    return json.loads(run(f"{line} --json"), parse_constant=pytest.fail)
