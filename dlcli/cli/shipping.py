"""Commands that put a model to work elsewhere: export and serve."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import dlcli
from dlcli.cli import console
from dlcli.cli.options import Json, RunName, TrustCode

if TYPE_CHECKING:
    from dlcli.inference.export.result import ExportResult


def export(
    format: Annotated[str, Option("--format", metavar="savedmodel|onnx|litert", help="The runtime to export for.")],
    output: Annotated[Path, Option("-o", "--output", metavar="DIR", help="A new folder.")],
    run: RunName = None,
    quantize: Annotated[
        str | None, Option("--quantize", metavar="float16|int8", help="Shrink a LiteRT model's weights.")
    ] = None,
    trust_code: TrustCode = False,
    json: Json = False,
) -> None:
    """Write a model for another runtime, checked against predict, with an example of its use.

    Example: dlcli export churn --format onnx -o churn-onnx
    """
    result = dlcli.load(run, trust_code).export(format, output, quantize)
    if json:
        console.show_json(result)
        return
    size = _kilobytes(result["bytes"])
    console.show(f"Wrote {output}: {size}, checked against predict on {result['checked_rows']:,} rows")
    if result.get("changes"):
        _show_quantization(result, str(quantize))
    console.show(f"Try it: python {output / 'example.py'}")


def _kilobytes(size: int) -> str:
    return f"{size / 1000:,.1f} kB"


def _show_quantization(result: "ExportResult", quantize: str) -> None:
    """What it saved, and what it did to each metric."""
    from dlcli.metrics.formatting import format_value

    console.show(f"In float32 it takes {_kilobytes(result['float32_bytes'])}")
    rows = [["target", f"{result['split']} metric", "float32", quantize, "change"]]
    for change in result["changes"]:
        before = change["before"]
        after = change["after"]
        rows.append(
            [change["target"], change["metric"], format_value(before), format_value(after), f"{after - before:+.4g}"]
        )
    console.show_table(rows, left=2)


def serve(
    run: RunName = None,
    host: Annotated[str, Option("--host", help="Any address but loopback needs a token.")] = "127.0.0.1",
    port: Annotated[int, Option("--port", min=0, max=65535)] = 8000,
    token: Annotated[
        str | None, Option("--token", envvar="DLCLI_TOKEN", help="The bearer token that requests must carry.")
    ] = None,
    trust_code: TrustCode = False,
) -> None:
    """Answer POST /predict over HTTP. /docs describes the rows that it takes."""
    dlcli.load(run, trust_code).serve(host, port, token)
