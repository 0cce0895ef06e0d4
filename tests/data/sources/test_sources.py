import csv
import gzip
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from reading import cells
from samples import prepared, write

from dlcli import InputError

ROWS = 40
FRAME = pd.DataFrame(
    {
        "price": [None if n == 3 else 1000.25 + 37.5 * n for n in range(ROWS)],
        "town": [["Zürich", "São Paulo", "Köln"][n % 3] for n in range(ROWS)],
        "day": [f"2024-{n % 12 + 1:02}-{n % 28 + 1:02}" for n in range(ROWS)],
        "member": [["true", "false"][n % 5 == 0] for n in range(ROWS)],
        "y": [["yes", "no"][n % 2] for n in range(ROWS)],
    }
)
CLEAN = FRAME.to_csv(index=False)
HEAD, BODY = CLEAN.split("\n", 1)


def spelt(column, spell, **options):
    return FRAME.assign(**{column: FRAME[column].map(spell, na_action="ignore")}).to_csv(index=False, **options)


def saved(method, **options):
    buffer = io.BytesIO()
    getattr(FRAME, method)(buffer, **options)
    return buffer.getvalue()


FORMS = {
    "semicolons.csv": FRAME.to_csv(index=False, sep=";", decimal=","),
    "tabs.tsv": FRAME.to_csv(index=False, sep="\t"),
    "pipes.txt": FRAME.to_csv(index=False, sep="|"),
    "quoted.csv": FRAME.to_csv(index=False, quoting=csv.QUOTE_ALL),
    "thousands.csv": spelt("price", "{:,.2f}".format),
    "german.csv": spelt("price", lambda x: f"{x:,.2f} €".translate(str.maketrans(",.", ".,")), sep=";"),
    "spaces.csv": spelt("price", lambda x: f"{x:,.2f}".replace(",", "\u202f").replace(".", ","), sep=";"),
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "cp1252.csv": CLEAN.encode("cp1252"),
    "utf16.csv": FRAME.to_csv(index=False, sep="\t", lineterminator="\r\n").encode("utf-16"),
    "mac.csv": CLEAN.replace("\n", "\r"),
    "title.csv": "Sales report\nExported: 2024-05-01, by the shop\n\n" + CLEAN,
    "padded-title.csv": "Sales report,,,,\n,,,,\n" + CLEAN,
    "sep.csv": "sep=;\n" + FRAME.to_csv(index=False, sep=";"),
    "empty-rows.csv": f"{HEAD}\n\n,,,,\n{BODY}  \n,,,,\n",
    "empty-columns.csv": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "trailing.csv": HEAD + "\n" + BODY.replace("\n", ",\n"),
    "padding.csv": CLEAN.replace(",", " , "),
    "padded-quotes.csv": FRAME.to_csv(index=False, quoting=csv.QUOTE_ALL).replace('","', '" , "'),
    "index.csv": FRAME.to_csv(),
    "repeated-header.csv": CLEAN.replace("\n1075.25", f"\n{HEAD}\n1075.25"),
    "day-first.csv": spelt("day", lambda d: f"{d[8:]}.{d[5:7]}.{d[:4]}"),
    "month-first.csv": spelt("day", lambda d: f"{int(d[5:7])}/{int(d[8:])}/{d[2:4]} 12:00 AM"),
    "month-names.csv": spelt("day", lambda d: pd.Timestamp(d).strftime("%d %b %Y")),
    "booleans.csv": spelt("member", {"true": "Yes", "false": "No"}),
    "missing.csv": FRAME.to_csv(index=False, na_rep="#N/A"),
    "dash.csv": FRAME.to_csv(index=False, na_rep="-"),
    "stray-word.csv": FRAME.to_csv(index=False, na_rep="ask Tom"),
    "gzip.csv.gz": gzip.compress(CLEAN.encode()),
    "lines.jsonl": saved("to_json", orient="records", lines=True),
    "list.json": saved("to_json", orient="records", indent=1),
    "table.parquet": saved("to_parquet"),
    "book.xlsx": saved("to_excel", index=False, startrow=2, startcol=1),
}


def encoded(name, content, **data):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    columns = {"price": {"scale": "standard"}} if "target" not in data else {}
    return prepared(
        {"data": {"path": name, "target": "y", "columns": columns} | data, "model": {"layers": ["Head"]}}
    ).dataset


def assert_same(result, clean):
    assert list(result.encoding.columns) == list(clean.encoding.columns)
    np.testing.assert_equal((result.arrays, result.labels, result.splits), (clean.arrays, clean.labels, clean.splits))


@pytest.mark.parametrize("name", FORMS)
def test_every_form_of_a_table_gives_the_clean_result(name):
    result, clean = encoded(name, FORMS[name]), encoded("clean.csv", CLEAN)
    assert_same(result, clean)
    assert result.encoding.columns["town"].values == ["Köln", "São Paulo", "Zürich"]
    np.testing.assert_equal(result.arrays["features"][:, 0], FRAME.price.to_numpy("float32"))


def test_a_file_with_no_header_and_a_glob_give_the_clean_result():
    clean = encoded("clean.csv", CLEAN)
    assert_same(encoded("bare.csv", BODY, read={"names": list(FRAME)}), clean)
    np.testing.assert_equal(encoded("bare.csv", BODY, target="column_5").arrays, clean.arrays)
    write("parts/a.csv", FRAME[:25].to_csv(index=False))
    write("parts/b.csv", FRAME[25:].iloc[:, ::-1].to_csv(index=False, sep=";"))
    for path in ("parts/*.csv", "parts"):
        assert_same(prepared({"data": {"path": path, "target": "y"}, "model": {"layers": ["Head"]}}).dataset, clean)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (spelt("price", lambda x: f"{x:,.0f}"), "data.read.decimal"),
        (spelt("price", lambda x: f"{x:,.0f}".replace(",", "."), sep=";"), "data.read.decimal"),
        (spelt("day", lambda d: f"{d[5:7]}/03/2024"), "data.read.day_first"),
        (CLEAN.replace("1075.25,", "1075.25,extra,"), "line 4: expected 5 fields, found 6"),
        (CLEAN.replace("1075.25,", ""), "line 4: expected 5 fields, found 4"),
        (HEAD + "\n" + BODY.replace("\n", ",1\n"), "expected 5 fields, found 6"),
        (CLEAN.replace("1075.25", "1e39"), "too large for float32"),
        (
            CLEAN.replace("1075.25,Köln", '1075.25,"Köln').replace("1150.25,São Paulo", '1150.25,São Paulo"'),
            "data.read.quote",
        ),
        (CLEAN.replace("member", "town"), "two columns are called 'town'"),
        (CLEAN + "Total,,,,\n", "sums up the others"),
        (f"{HEAD}\nEUR,,(date),,\n{BODY}", "line 2: this row holds words"),
        (HEAD, "no rows"),
        ("", "empty"),
        (bytes(range(256)) * 9, "data.read.encoding (for new data: --read encoding=...)"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 60 else "",
)
def test_what_is_ambiguous_or_broken_is_named(content, words):
    with pytest.raises(InputError) as caught:
        encoded("t.csv", content)
    assert words in str(caught.value)


def test_a_stated_decimal_mark_settles_an_ambiguous_number():
    assert (
        encoded("t.csv", spelt("price", lambda x: f"{x:,.0f}"), read={"decimal": "."}).arrays["features"][0, 0] == 1000
    )
    assert encoded("t.csv", spelt("price", lambda x: f"{x:,.0f}"), read={"decimal": ","}).arrays["features"][0, 0] == 1


@pytest.mark.parametrize(
    ("name", "rows", "width"),
    [
        ("tables/titanic.csv", 891, 12),
        ("tables/titanic_test.csv", 418, 11),
        ("tables/adult-train.csv", 32561, 15),
        ("tables/adult-test.csv", 16281, 15),
        ("tables/telco-churn.csv", 7043, 21),
        ("tables/penguins.csv", 344, 8),
        ("tables/pima.csv", 768, 9),
        ("tables/mammography.csv", 11183, 7),
        ("tables/california-housing.csv", 20640, 10),
        ("tables/winequality-red.csv", 1599, 12),
        ("tables/bikeshare.csv", 10886, 12),
        ("tables/daily-min-temperatures.csv", 3650, 2),
        ("text/sms.tsv", 5574, 2),
        ("text/banking77-train.csv", 10003, 2),
        ("text/banking77-test.csv", 3080, 2),
        ("images/grocery", 231, 2),
        ("images/grocery_test", 226, 2),
    ],
)
def test_a_real_file_has_its_known_rows_and_columns(real, name, rows, width):
    result = cells(real / name)
    assert (len(next(iter(result.values()))), len(result)) == (rows, width)


def test_the_two_air_quality_files_are_one_table(real):
    text, book = (
        prepared(
            {
                "data": {
                    "path": str(real / f"tables/AirQualityUCI.{suffix}"),
                    "target": "C6H6(GT)",
                    "read": {"missing": [-200]},
                }
            }
        ).dataset
        for suffix in ("csv", "xlsx")
    )
    assert len(text.table) == len(book.table) == 9357 and text.table.names == book.table.names
    dates = text.encoding.inputs[0].slots()["Time"][1].stop
    np.testing.assert_equal(text.arrays["features"][:, :dates], book.arrays["features"][:, :dates])
    np.testing.assert_allclose(text.arrays["features"], book.arrays["features"], atol=0.51)  # the CSV file is rounded
