"""Commands that use finished runs: evaluate, predict, compare and explain."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import dlcli
from dlcli.cli import console
from dlcli.cli.options import Data, Json, Read, RunName, Split, TrustCode
from dlcli.events import log

if TYPE_CHECKING:
    from dlcli.evaluation.scorer import TargetScore

SHOWN_CLASSES = 20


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

    scorer = dlcli.load(run, trust_code).score(data, split, report=report, read=read)
    if json:
        console.show_json(scorer.result())
        return
    console.show_results({Path(data).name if data else split or "test": scorer.result()}, labels=scorer.labels())
    for score in (score for score in scorer.scores if score.target.has_classes):
        _show_classes(score)
    console.show_results({}, list(about_scores(scorer)))


def _show_classes(score: "TargetScore") -> None:
    from dlcli.evaluation.text import figure, records

    rows, classes = score.by_class(), score.target.classes
    if len(rows) > SHOWN_CLASSES:
        console.show(
            f"The {SHOWN_CLASSES} weakest of {len(rows)} classes, and the commonest confusions; --report has them all"
        )
        console.show_table(records(sorted(rows, key=lambda row: (not row["rows"], row["f1"]))[:SHOWN_CLASSES]))
        console.show_table(
            [
                ["actual", "mistaken for", "rows"],
                *([actual, said, figure(count)] for actual, said, count in score.confusions(10)),
            ],
            left=2,
        )
        return
    console.show_table(records(rows))
    if (matrix := score.tally.sums.get("confusion")) is not None:
        console.show_table(
            [
                ["confusion: actual ↓ predicted →", *(name[:14] for name in classes)],
                *([name, *map(figure, row)] for name, row in zip(classes, matrix.tolist(), strict=True)),
            ]
        )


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
    from dlcli.evaluation.text import figure, heading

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
            *(figure(entry["results"].get(name)) for name in metrics),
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
