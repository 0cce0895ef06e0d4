"""Commands that use finished runs: evaluate, predict, compare and explain."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import dlcli
from dlcli.cli import console
from dlcli.cli.options import Data, Json, Read, RunName, Split, TrustCode
from dlcli.events import log
from dlcli.metrics.formatting import format_value

if TYPE_CHECKING:
    from dlcli.evaluation.compare import Entry
    from dlcli.metrics.score import ClassReport

SHOWN_CLASSES = 20
SHOWN_CONFUSIONS = 10
SHOWN_SETTINGS = 8
SHOWN_COLUMNS = 40
SHOWN_WORDS = 3  # that mattered most in a text
# The letters that fit in a cell of a table.
CLASS_WIDTH = 14
SETTING_WIDTH = 32
TEXT_WIDTH = 70


def evaluate(
    run: RunName = None,
    data: Data = None,
    split: Split = None,
    report: Annotated[
        Path | None, Option("--report", metavar="FILE", help="Also write an HTML report on these rows.")
    ] = None,
    read: Read = None,
    trust_code: TrustCode = False,
    json: Json = False,
) -> None:
    """Score a run on its test split, another split or new data.

    Example: dlcli evaluate churn --data march.csv --report march.html
    """
    from dlcli.evaluation.findings import about_scores

    evaluation = dlcli.load(run, trust_code).score(data, split, report=report, read=read)
    if json:
        console.show_json(evaluation.result())
        return
    scored_on = Path(data).name if data else split or "test"
    console.show_results({scored_on: evaluation.result()}, labels=evaluation.labels())
    for each in evaluation.targets:
        if classes := each.target.class_report(each.score):
            _show_classes(classes)
    console.show_results({}, list(about_scores(evaluation)))


def _show_classes(report: "ClassReport") -> None:
    from dlcli.evaluation.text import class_records

    count = len(report.classes)
    if count > SHOWN_CLASSES:
        console.show(
            f"The {SHOWN_CLASSES} weakest of {count} classes, and the commonest confusions; --report has them all"
        )
        weakest = sorted(report.classes, key=lambda each: (not each.rows, each.f1))
        console.show_table(class_records(weakest[:SHOWN_CLASSES]))
        confusions = [list(map(format_value, each)) for each in report.confusions[:SHOWN_CONFUSIONS]]
        console.show_table([["actual", "mistaken for", "rows"], *confusions], left=2)
        return
    console.show_table(class_records(report.classes))
    if report.matrix is not None:
        names = [each.name for each in report.classes]
        heading = ["confusion: actual ↓ predicted →", *(name[:CLASS_WIDTH] for name in names)]
        rows = [[name, *map(format_value, row)] for name, row in zip(names, report.matrix.tolist(), strict=True)]
        console.show_table([heading, *rows])


def predict(
    run: RunName = None,
    data: Data = None,
    split: Split = None,
    output: Annotated[
        Path | None,
        Option(
            "-o",
            "--output",
            metavar="FILE",
            help=".csv, .tsv, .parquet, .jsonl, .npz, or a folder for pictures. Default: CSV on stdout.",
        ),
    ] = None,
    columns: Annotated[
        str | None, Option("--columns", metavar="A,B", help="Write only these, from the predictions and the input.")
    ] = None,
    layer: Annotated[str | None, Option("--layer", metavar="NAME", help="Write this layer's output.")] = None,
    threshold: Annotated[float | None, Option("--threshold", help="In place of the run's threshold.")] = None,
    exact: Annotated[bool, Option("--exact", help="In CSV, leave text that a spreadsheet would run as it is.")] = False,
    read: Read = None,
    trust_code: TrustCode = False,
    json: Json = False,
) -> None:
    """Predict new data, or a split.

    Example: dlcli predict churn --data new.csv -o predictions.csv
    """
    from dlcli.inference.writers import write_csv, write_json

    opened = dlcli.load(run, trust_code)
    options = {
        "columns": columns and [name.strip() for name in columns.split(",")],
        "layer": layer,
        "threshold": threshold,
    }
    if output:
        opened.write_predictions(output, data, split, exact=exact, read=read, **options)
        log.info(f"Wrote {output}")
        if json:
            console.show_json({"output": str(output)})
        return
    with console.until_reader_leaves():
        pieces = opened.stream(data, split, read, **options)
        if json:
            write_json(pieces, sys.stdout.buffer)
        else:
            write_csv(pieces, sys.stdout.buffer, exact)
        sys.stdout.buffer.flush()


def compare(
    runs: Annotated[list[str] | None, Argument(metavar="[RUN]...", help="Default: every run under runs/.")] = None,
    sort: Annotated[str | None, Option("--sort", metavar="METRIC", help="Best first, such as auc or val_rmse.")] = None,
    plot: Annotated[Path | None, Option("--plot", metavar="FILE", help="Overlay the learning curves in a PNG.")] = None,
    json: Json = False,
) -> None:
    """Show runs side by side: their results, and only the settings that differ."""
    entries = dlcli.compare(runs or (), sort, plot)
    if json:
        console.show_json(entries)
    else:
        _show_comparison(entries)


def _show_comparison(entries: list["Entry"]) -> None:
    from dlcli.evaluation.text import heading

    metrics = list(dict.fromkeys(name for entry in entries for name in entry["results"]))
    keys = list(entries[0]["settings"])
    commonest_first = sorted(keys, key=lambda key: sum(entry["settings"][key] is None for entry in entries))
    shown = commonest_first[:SHOWN_SETTINGS]
    rows = [["run", "scored on", *map(heading, metrics), *shown]]
    for entry in entries:
        results = [format_value(entry["results"].get(name)) for name in metrics]
        settings = [_setting_cell(entry["settings"][key]) for key in shown]
        rows.append([entry["run"], entry["split"] or entry["status"], *results, *settings])
    console.show_table(rows, left=2)
    if len(keys) > len(shown):
        log.info(f"{len(keys) - len(shown)} more settings differ; --json has them all")


def _setting_cell(value: object) -> str:
    """The end of a long value, since paths differ there."""
    return "–" if value is None else str(value)[-SETTING_WIDTH:]


def explain(
    run: RunName = None,
    data: Data = None,
    split: Split = None,
    target: Annotated[
        str | None, Option("--target", metavar="COLUMN", help="Which of several targets. Default: the first.")
    ] = None,
    read: Read = None,
    trust_code: TrustCode = False,
    json: Json = False,
) -> None:
    """Show which columns, words or pixels the model relies on, and add that to the report."""
    from dlcli.evaluation.text import records

    result = dlcli.load(run, trust_code).explain(data, split, target=target, read=read)
    if json:
        console.show_json(result)
        return
    console.show(
        f"The rise in {result['measure']} for {result['target']} when a column is shuffled, over {result['rows']:,}"
        " rows"
    )
    console.show_table(records(result["columns"][:SHOWN_COLUMNS]))
    if samples := result["words"]:
        rows = [_text_row(each["predicted"], each["words"]) for each in samples]
        console.show_table([["predicted", "because of", "text"], *rows], left=3)


def _text_row(predicted: str, words: list[list[Any]]) -> list[str]:
    """`words` are those of one text, each with its weight in the prediction."""
    heaviest = sorted(words, key=lambda pair: -pair[1])[:SHOWN_WORDS]
    reasons = ", ".join(word for word, weight in heaviest if weight > 0)
    text = " ".join(word for word, _ in words)
    return [predicted, reasons, text[:TEXT_WIDTH]]
