"""The HTML report."""

import os
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import pytest
from samples import config, people, write
from sklearn import metrics

import dlcli

LABELS = ["<script>document.title='run'</script>", "$x_1$", "_日本語 $\\broken{$"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.rows, self.in_cell = [], [], False
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        self.rows += [[]] * (tag == "tr")
        if tag in ("td", "th"):
            self.in_cell, self.rows[-1] = True, [*self.rows[-1], ""]

    def handle_endtag(self, tag):
        self.in_cell &= tag not in ("td", "th")

    def handle_data(self, text):
        if self.in_cell:
            self.rows[-1][-1] += text


def test_in_a_browser_the_report_has_scikit_learns_numbers_and_labels_stay_text(table):
    if not (browser := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("there is no Chromium on the PATH")
    table = table.assign(tier=[LABELS[tier - 1] for tier in table.tier]).rename(columns={"city": "<img src=x>"})
    table.to_csv("people.csv", index=False)
    run = dlcli.train(config("tier", name="<b>name", training={"epochs": 3, "diagnostics": True}))
    run.explain()
    flags = (
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
        " --disable-component-update --disable-sync --dump-dom"
    )
    as_root = ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [
        browser,
        *flags.split(),
        *as_root,
        f"--user-data-dir={Path('profile').absolute()}",
        run.directory.report.as_uri(),
    ]
    page = Page(subprocess.run(command, capture_output=True, text=True, check=True, timeout=90).stdout)
    assert "script" not in dict(page.tags) and "svg" in dict(page.tags)
    assert (
        len(sources := [attributes["src"] for tag, attributes in page.tags if tag == "img"])
        == 5
        == len(list(run.directory.plots.iterdir()))
    )
    assert all(source.startswith("data:image/png") for source in sources)
    said = run.predict(columns=["tier", "tier_actual"])
    rows = {row[0]: row for row in page.rows}
    assert rows["tier"][2:5] == ["accuracy", "f1 (macro)", "auc (macro)"]
    assert rows["test"][2:4] == [
        f"{metrics.accuracy_score(said.tier_actual, said.tier):.4f}",
        f"{metrics.f1_score(said.tier_actual, said.tier, average='macro'):.4f}",
    ]
    for label, *figures, count in zip(
        LABELS,
        *metrics.precision_recall_fscore_support(said.tier_actual, said.tier, labels=LABELS, zero_division=0),
        strict=True,
    ):
        assert [rows[label][1], *rows[label][3:6]] == [str(int(count)), *(f"{figure:.4f}" for figure in figures)]


def test_a_failed_report_never_costs_the_model(table, cli, monkeypatch):
    monkeypatch.setattr("dlcli.plots.classification.confusion", lambda *_: 1 / 0)
    assert "its report failed" in cli("train", write("c.yaml", config())).err
    assert len(dlcli.load().predict()) == 60


def test_a_report_on_new_data_leaves_the_run_alone(trained, cli):
    before = trained.directory.report.read_bytes()
    people(77, seed=5).to_csv("new.csv", index=False)
    cli("evaluate", trained.path, "--data", "new.csv", "--report", "new.html")
    assert ["new.csv", "77"] in [
        row[:2] for row in Page(Path("new.html").read_text()).rows
    ] and trained.directory.report.read_bytes() == before
