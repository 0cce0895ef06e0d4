import csv
import gzip
import io
import ssl
import struct
import subprocess
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from samples import prepared, write

from dlcli import InputError
from dlcli.config.schema import Read
from dlcli.data import sources
from dlcli.data.sources.reading import Reading
from dlcli.data.table import Table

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


def cells(name, **read):
    table = Table.collect(sources.read(str(name), Reading(Read(**read))), 10**9)
    return {name: [cell for column in table.column(name) for cell in column.values.to_pylist()] for name in table.names}


def assert_same(found, clean):
    assert list(found.encoding.columns) == list(clean.encoding.columns)
    np.testing.assert_equal((found.arrays, found.labels, found.splits), (clean.arrays, clean.labels, clean.splits))


@pytest.mark.parametrize("name", FORMS)
def test_every_form_of_a_table_gives_the_clean_result(name):
    found, clean = encoded(name, FORMS[name]), encoded("clean.csv", CLEAN)
    assert_same(found, clean)
    assert found.encoding.columns["town"].values == ["Köln", "São Paulo", "Zürich"]
    np.testing.assert_equal(found.arrays["features"][:, 0], FRAME.price.to_numpy("float32"))


def test_no_header_and_globs():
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
        (bytes(range(256)) * 9, "data.read.encoding"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 60 else "",
)
def test_what_is_ambiguous_or_broken_is_named(content, words):
    with pytest.raises(InputError) as caught:
        encoded("t.csv", content)
    assert words in str(caught.value)


def test_a_stated_key_settles_it():
    assert (
        encoded("t.csv", spelt("price", lambda x: f"{x:,.0f}"), read={"decimal": "."}).arrays["features"][0, 0] == 1000
    )
    assert encoded("t.csv", spelt("price", lambda x: f"{x:,.0f}"), read={"decimal": ","}).arrays["features"][0, 0] == 1


def test_a_stray_quote_never_merges_rows():
    lines = [f"{'ab'[n % 2]}\tmessage {n}" for n in range(30)]
    lines[7], lines[20] = 'b\t"he said', 'a\t"so" she said'
    assert cells(write("t.tsv", "\n".join(lines)), header=False)["column_2"] == [line[2:] for line in lines]


@given(
    st.lists(
        st.tuples(st.text('ab ,;"\n日', min_size=1).map(lambda s: f"x{s}x"), st.integers(0, 99)),
        min_size=1,
        max_size=12,
    ),
    st.sampled_from(",;\t"),
)
def test_what_the_csv_module_writes_is_read_back(rows, delimiter):
    with Path("t.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows([("text", "n"), *rows])
    assert cells("t.csv", delimiter=delimiter, quote='"', header=True) == {
        "text": [t for t, _ in rows],
        "n": [str(n) for _, n in rows],
    }


def test_spaces_after_a_quote_inside_a_value_stay():
    texts = ['x" \nx', 'say "a" , then', 'two\n"lines" , here']
    pd.DataFrame({"text": texts, "n": range(3)}).to_csv("t.csv", index=False)
    assert cells("t.csv", quote='"', header=True)["text"] == texts


def test_the_strict_reader_takes_over_midway_without_losing_rows(monkeypatch):
    monkeypatch.setattr("dlcli.data.sources.delimited.ARROW_BYTES", 1)
    lines = [f"{n},x{',' * (n == 29_000)}" for n in range(30_000)]
    assert cells(write("t.csv", "n,x\n" + "\n".join(lines)))["n"] == list(map(str, range(30_000)))


def test_npz_and_idx_bring_their_own_splits():
    x, y = np.random.default_rng(0).integers(0, 256, (50, 4, 4), np.uint8), np.arange(50, dtype=np.uint8) % 3
    np.savez("d.npz", x_train=x[:40], y_train=np.eye(3)[y[:40]], x_test=x[40:], y_test=np.eye(3)[y[40:]])
    Path("idx").mkdir()
    for name, array in {
        "train-images-idx3": x[:40],
        "train-labels-idx1": y[:40],
        "t10k-images-idx3": x[40:],
        "t10k-labels-idx1": y[40:],
    }.items():
        Path(f"idx/{name}-ubyte.gz").write_bytes(
            gzip.compress(struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.tobytes())
        )
    for path, memory in (("d.npz", "4GB"), ("d.npz", "100B"), ("idx", "4GB")):
        dataset = prepared({"data": {"path": path}, "runtime": {"memory": memory}}).dataset
        np.testing.assert_equal(
            (dataset.arrays["x"][..., 0], dataset.labels["y"], dataset.splits["test"]), (x, y, np.arange(40, 50))
        )
    np.savez("o.npz", x=np.array([{}], object))
    with pytest.raises(InputError, match="pickle"):
        prepared({"data": {"path": "o.npz"}})


def test_class_folders_share_one_numbering_and_skip_litter():
    for path in (
        "train/cat/1",
        "train/cat/2",
        "train/dog/1",
        "train/dog/2",
        "train/__MACOSX/1",
        "train/dog/._1",
        "test/dog/1",
    ):
        Path("pets", path).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (8, 8)).save(f"pets/{path}.png")
    dataset = prepared({"data": {"path": "pets", "split": {"validation": 0}}}).dataset
    assert dataset.encoding.targets[0].classes == ["cat", "dog"]
    assert dataset.labels["label"].tolist() == [0, 0, 1, 1, 1]
    Path("pets/train/cat/2.png").write_bytes(b"not a picture")
    with pytest.raises(InputError, match=r"cannot read pets/train/cat/2\.png"):
        prepared({"data": {"path": "pets", "split": {"validation": 0}}})


def test_folders_of_text():
    for number in range(20):
        write(f"mail/{['ham', 'spam'][number % 2]}/{number}.txt", f"word{number % 2} über alles")
    assert {
        name: column.type for name, column in prepared({"data": {"path": "mail"}}).dataset.encoding.columns.items()
    } == {"text": "text"}


def test_a_download_is_fetched_once(monkeypatch):
    subject = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"]
    subprocess.run(
        ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", "k.pem", "-out", "c.pem", *subject],
        check=True,
        capture_output=True,
    )
    monkeypatch.setenv("SSL_CERT_FILE", str(Path("c.pem").absolute()))
    monkeypatch.setenv("no_proxy", "localhost")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("c.pem", "k.pem")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=Path.cwd())) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.handle_request, daemon=True).start()
        url = f"https://localhost:{server.server_port}/{write('t.csv', CLEAN)}"
        first = cells(url)
    assert cells(url) == first == cells("t.csv")


def test_the_cache_is_bounded(monkeypatch):
    from dlcli import cache

    monkeypatch.setenv("DLCLI_CACHE", "cache")
    monkeypatch.setenv("DLCLI_CACHE_GB", "2.5e-6")
    paths = [cache.entry(key, ".bin", lambda path: path.write_bytes(bytes(1000))) for key in range(5)]
    assert paths[-1].exists() and sum(path.exists() for path in paths) == 2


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
def test_real_files(real, name, rows, width):
    found = cells(real / name)
    assert (len(next(iter(found.values()))), len(found)) == (rows, width)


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
