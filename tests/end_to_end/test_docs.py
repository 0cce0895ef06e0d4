"""The docs' commands, configs and Python run as they are written, and the package installs."""

import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from samples import ROOT, write

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page):
    """`console` and `bash` blocks need a server, a GPU or a cluster, or install dlcli itself."""
    return re.findall(r"^```(sh|yaml|python)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_a_page_runs_from_top_to_bottom(page, cli, made):
    shutil.copytree(ROOT / "configs", "configs", ignore=shutil.ignore_patterns("samples"))
    shutil.copytree(made, "configs/data/samples")
    for kind, text in blocks(page):
        if kind == "yaml":
            assert "baseline" in cli("train", write("page.yaml", text)).out
        elif kind == "python":
            exec(text, {})
        for program, *arguments in (shlex.split(line, comments=True) for line in text.splitlines() if kind == "sh"):
            if program == "dlcli":
                cli(*arguments)
            else:
                assert program == "python"
                subprocess.run([sys.executable, *arguments], check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_the_wheel_trains_outside_the_checkout():
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", Path("dist").absolute()], cwd=ROOT, check=True
    )
    shutil.unpack_archive(next(Path("dist").iterdir()), "site", "zip")
    paths = [str(Path("site").absolute()), sysconfig.get_path("purelib")]  # with -S, the editable install is not seen
    script = f"import sys; sys.path[:0] = {paths}; from dlcli.cli import main; main()"
    shutil.copy(ROOT / "configs/quickstart.yaml", ".")
    subprocess.run([sys.executable, "-S", "-c", script, "train", "quickstart.yaml", "--run-dir", "run"], check=True)
    assert Path("run/report.html").exists() and Path("site/dlcli/inference/export/examples/prepare.py").exists()
