"""The command line as a whole: its help and its pipes."""

import re

from samples import people, spawn

from dlcli.cli import app


def test_help_has_each_whole_summary(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    shown = cli("--help").out
    assert max(map(len, shown.splitlines())) <= 80
    for command in app.registered_commands:
        assert command.callback.__doc__.split("\n\n")[0] in re.sub(r"\s+", " ", shown)


def test_piping_into_head_ends_quietly(trained):
    people(50_000).to_csv("new.csv", index=False)
    process = spawn("predict", trained.path, "--data", "new.csv")
    assert process.stdout.readline().startswith("id,")
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == ("", 0)
