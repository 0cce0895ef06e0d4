"""Runs side by side."""

import json

from PIL import Image
from samples import config

import dlcli


def test_compare_shows_only_what_differs(table, cli, bare):
    for units, seed in ((2, 42), (30, 42), (30, 1)):
        dlcli.train(config(), {"model.layers.hidden.units": units, "seed": seed}, f"runs/{units}-{seed}")
    shown = cli("compare", "runs/2-42", "runs/30-42", "--sort", "log_loss", "--json", "--plot", "curves.png")
    entries = json.loads(shown.out)
    assert [list(entry["settings"]) for entry in entries] == [
        ["model.layers.hidden.units"]
    ] * 2 and "different rows" not in shown.err
    assert (
        entries[0]["results"]["log_loss"] < entries[1]["results"]["log_loss"] and Image.open("curves.png").width > 500
    )
    assert "different rows" in (everything := cli("compare", "--sort", "val_auc")).err and "runs/30-1" in everything.out
