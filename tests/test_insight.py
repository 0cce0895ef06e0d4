"""The report, compare, explain, cross-validation and search."""

import io
import json
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from samples import assert_same_weights, config, finished, people, spawn, write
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
    monkeypatch.setattr("dlcli.evaluation.plots.confusion", lambda score: 1 / 0)
    assert "its report failed" in cli("train", write("c.yaml", config())).err
    assert len(dlcli.load().predict()) == 60


def test_a_report_on_new_data_leaves_the_run_alone(trained, cli):
    before = trained.directory.report.read_bytes()
    people(77, seed=5).to_csv("new.csv", index=False)
    cli("evaluate", trained.path, "--data", "new.csv", "--report", "new.html")
    assert ["new.csv", "77"] in [
        row[:2] for row in Page(Path("new.html").read_text()).rows
    ] and trained.directory.report.read_bytes() == before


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


def test_explain_ranks_the_planted_column_first(trained, cli):
    shutil.copytree(trained.path, "copy")
    columns = json.loads(cli("explain", "copy", "--data", trained.data, "--json").out)["columns"]
    assert [row["column"] for row in columns] == ["age", "city", "noise"] and abs(columns[2]["importance"]) < columns[
        0
    ]["importance"] / 30
    assert 0 < columns[0]["spread"] < columns[0]["importance"]
    cli("explain", "copy")
    assert Path("copy/report.html").read_text().count("What the model relies on") == 1


def test_explain_finds_the_words_and_pixels_that_matter(made, bare):
    stated = {
        "data": {"path": str(made / "reviews.csv"), "target": "mood", "inputs": {"text": ["text"]}},
        "training": {"epochs": 5},
    }
    for sample in dlcli.train(stated).explain()["words"]:
        assert (
            max(sample["words"], key=lambda pair: pair[1])[0] in "great lovely fast perfect broken awful late useless"
        )
    x, y = np.random.default_rng(0).integers(0, 60, (200, 8, 8), np.uint8), np.arange(200) % 2
    x[y == 1, 2, 5], x[y == 0, 6, 1] = 255, 255
    np.savez("d.npz", x=x, y=y)
    for sample in dlcli.train(
        {"data": {"path": "d.npz"}, "model": {"layers": ["Head"]}, "optimizer": {"learning_rate": 0.1}}
    ).explain()["pixels"]:
        assert np.argmax(sample["patches"]) == (2 * 8 + 5 if sample["predicted"] == "1" else 6 * 8 + 1)


@pytest.mark.parametrize("split", [{}, {"group": "family"}, {"order": "family"}])
def test_cross_validation(table, cli, split):
    table.assign(family=table.index // 7).to_csv("people.csv", index=False)
    result = json.loads(
        cli(
            "train",
            write("c.yaml", config(data={"split": split}, training={"epochs": 1})),
            "--folds",
            3,
            "--run-dir",
            "cv",
            "--json",
        ).out
    )
    said = pd.read_csv("cv/out_of_fold.csv")
    by_fold = [metrics.roc_auc_score(rows.bought_actual, rows.bought_prob_yes) for _, rows in said.groupby("fold")]
    assert (result["metrics"]["bought"]["auc"]["mean"], result["metrics"]["bought"]["auc"]["std"]) == pytest.approx(
        (np.mean(by_fold), np.std(by_fold, ddof=1))
    )
    assert said.id.is_unique and (len(said) == 301 or "order" in split)
    assert (said.groupby(said.id // 7).fold.nunique().max() == 1) == bool(split)
    for fold in (1, 2, 3):
        rows = np.load(f"cv/fold-{fold}/splits.npz")
        assert dlcli.load(f"cv/fold-{fold}").predictor.encoding.columns["noise"].shift == pytest.approx(
            table.noise[rows["train"]].mean()
        )
        assert "order" not in split or rows["train"].max() < rows["test"].min()


def test_a_grid_search_survives_a_failed_trial_and_ends_with_the_best_run(table, cli):
    space = {"model.layers.hidden.units": [-1, 8], "optimizer.learning_rate": [1e-5, 0.05]}
    result = json.loads(
        cli(
            "tune", write("c.yaml", config(tune={"method": "grid", "space": space})), "--run-dir", "study", "--json"
        ).out
    )
    assert [trial["state"] for trial in result["trials"]] == [
        "fail",
        "fail",
        "complete",
        "complete",
    ] and "units" in result["trials"][0]["error"]
    assert result["best"]["settings"] == {"model.layers.hidden.units": 8, "optimizer.learning_rate": 0.05}
    best = dlcli.load("study/best")
    assert (
        result["best"]["value"] == best.history.val_loss.min()
        and len(list(Path("study").rglob("weights.safetensors"))) == 1
    )
    assert_same_weights(dlcli.train("study/best.yaml"), best, 1e-6)
    assert (
        Image.open("study/search.png").width > 500 and len(pd.read_csv(io.StringIO(cli("predict", "study").out))) == 60
    )
    assert "different config" in cli("tune", "c.yaml", "seed=1", "--run-dir", "study", status=2).err


def test_a_search_survives_a_kill_and_takes_two_processes(table):
    write(
        "c.yaml",
        config(
            training={"epochs": 8},
            tune={"trials": 12, "space": {"optimizer.learning_rate": {"low": 1e-5, "high": 0.1, "log": True}}},
        ),
    )
    first = spawn("tune", "c.yaml")
    assert any(line.startswith("Trial 1 ") for line in first.stderr)
    first.kill()
    outputs = [finished(process) for process in [spawn("tune", "c.yaml", "--json") for _ in range(2)]]
    trials = json.loads(outputs[0][0])["trials"]
    assert (
        len(trials) == 12 == len({trial["settings"]["optimizer.learning_rate"] for trial in trials})
        and len(list(Path("runs").iterdir())) == 1
    )
    assert {trial["state"] for trial in trials} <= {"complete", "pruned"} and json.loads(outputs[1][0])[
        "trials"
    ] == trials
    assert sum(len(re.findall("^Trial ", err, re.MULTILINE)) for _, err in outputs) <= 10


@pytest.mark.parametrize(
    ("tune", "words"),
    [
        ({"space": {"training.epoch": [1]}}, "Did you mean 'epochs'"),
        ({"space": {"seed": [1, 2]}}, "validation rows"),
        ({"space": {"training.epochs": [1]}, "metric": "auc"}, "validation data only"),
    ],
)
def test_mistakes_in_a_search(table, cli, tune, words):
    assert words in cli("tune", write("c.yaml", config(tune=tune)), status=2).err
