"""Commands that use finished runs: evaluate, predict, compare and explain."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import dlcli
from dlcli.cli import console
from dlcli.cli.options import Data, Json, Read, RunName, Split, TrustCode
from dlcli.events import log
from dlcli.metrics.formatting import format_value

if TYPE_CHECKING:
    from dlcli.metrics.score import ClassReport

SHOWN_CLASSES = 20
SHOWN_CONFUSIONS = 10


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
        heading = ["confusion: actual ↓ predicted →", *(name[:14] for name in names)]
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
        write_json(pieces, sys.stdout.buffer) if json else write_csv(pieces, sys.stdout.buffer, exact)
        sys.stdout.buffer.flush()


def compare(
    runs: Annotated[list[str] | None, Argument(metavar="[RUN]...", help="Default: every run under runs/.")] = None,
    sort: Annotated[str | None, Option("--sort", metavar="METRIC", help="Best first, such as auc or val_rmse.")] = None,
    plot: Annotated[Path | None, Option("--plot", metavar="FILE", help="Overlay the learning curves in a PNG.")] = None,
    json: Json = False,
) -> None:
    """Show runs side by side: their results, and only the settings that differ."""
    from dlcli.evaluation.text import heading
    from dlcli.metrics.formatting import format_value

    entries = dlcli.compare(runs or (), sort, plot)
    if json:
        console.show_json(entries)
        return
    metrics = list(dict.fromkeys(name for entry in entries for name in entry["results"]))
    keys = list(entries[0]["settings"])
    shown = sorted(keys, key=lambda key: sum(entry["settings"][key] is None for entry in entries))[:8]
    rows = [
        [
            entry["run"],
            entry["split"] or entry["status"],
            *(format_value(entry["results"].get(name)) for name in metrics),
            *("–" if (value := entry["settings"][key]) is None else str(value)[-32:] for key in shown),
        ]
        for entry in entries
    ]
    console.show_table([["run", "scored on", *map(heading, metrics), *shown], *rows], left=2)
    if len(keys) > len(shown):
        log.info(f"{len(keys) - len(shown)} more settings differ; --json has them all")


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
    console.show_table(records(result["columns"][:40]))
    if samples := result["words"]:
        rows = [
            [
                each["predicted"],
                ", ".join(word for word, weight in sorted(each["words"], key=lambda pair: -pair[1])[:3] if weight > 0),
                " ".join(word for word, _ in each["words"])[:70],
            ]
            for each in samples
        ]
        console.show_table([["predicted", "because of", "text"], *rows], left=3)
