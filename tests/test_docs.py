"""Runs the ```console blocks of the README and the manual.

A page's commands run in order in one folder that starts as a copy of examples/data. Each starts
with "$ " and may go on after a backslash. The lines below it must be what it prints on stdout and
stderr together, where "..." stands for any text, or alone on a line for any lines. A command that
fails must show some output. `echo $?` shows the status of the command before it. $DB is the URL
of an empty Postgres database, and $PORT is a free port.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from tune.made_up_logs import write_example
from unity_catalog import Schema

from tools.iceberg import Namespace
from tools.ports import free_port

ROOT = Path(__file__).resolve().parent.parent
BLOCK = re.compile(r"^```console\n(.*?)^```", re.MULTILINE | re.DOTALL)
EXAMPLE = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
PAGES = [
    page
    for page in sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/**/*.md")])
    if "```console" in page.read_text()
]


def lines(text):
    return [line.rstrip() for line in text.strip("\n").splitlines()]


def matches(shown, printed):
    pattern = "".join(
        r"(?:.*\n)*?"
        if line.strip() == "..."
        else ".*".join(map(re.escape, line.split("..."))) + "\n"
        for line in lines(shown)
    )
    return re.fullmatch(pattern, "".join(f"{line}\n" for line in lines(printed))) is not None


def test_wildcards_hide_only_what_they_stand_for():
    assert matches("a\n...\nd in ... s\n", "a\nb\nc\nd in 0.1 s\n")
    assert not matches("a\n...\nd\n", "a\nb\nd\ne\n")
    assert not matches("a ...\n", "a b\nc\n")
    assert not matches("", "a\n")


def drop_namespace(catalog, name):
    for table in catalog.list_tables(name):
        catalog.drop_table(table)
    catalog.drop_namespace(name)


def beside_its_server(page):
    """In the process that has started the catalog for other tests."""
    marks = [pytest.mark.xdist_group("s3")] if page.name == "unity-catalog.md" else []
    return pytest.param(page, marks=marks)


@pytest.mark.parametrize(
    "page", list(map(beside_its_server, PAGES)), ids=lambda page: str(page.relative_to(ROOT))
)
def test_examples_print_what_the_page_shows(page, lakekey_binary, tmp_path, request):
    if page.name == "object-storage.md":
        request.getfixturevalue("remote_on")("s3")
    if page.name == "unity-catalog.md":
        request.getfixturevalue("remote_on")("s3")
        Schema(request.getfixturevalue("gateway").catalog, tmp_path, "shop")
    if page.name in ("iceberg.md", "gate.md"):
        catalog = request.getfixturevalue("iceberg_catalog")
        Namespace(catalog, tmp_path / "warehouse", "shop")
        request.addfinalizer(lambda: drop_namespace(catalog, "shop"))
    folder = shutil.copytree(ROOT / "examples/data", tmp_path / "page")
    shutil.copytree(ROOT / "examples/pipelines", tmp_path / "pipelines")
    if page.name == "tune.md":
        write_example(folder)
    env = os.environ | {"PATH": f"{lakekey_binary.parent}{os.pathsep}{os.environ['PATH']}"}
    if '"$DB"' in page.read_text():
        url = request.getfixturevalue("postgres").url(request.getfixturevalue("database"))
        env["DB"] = url
    env = {name: env[name] for name in env if not name.startswith("PG")} | {"PSQLRC": os.devnull}
    env["PORT"] = str(free_port())
    status = 0
    for block in BLOCK.findall(page.read_text()):
        assert block.startswith("$ "), f"a console block must start with a command:\n{block}"
        for command, shown in EXAMPLE.findall(block):
            result = subprocess.run(
                ["bash", "-c", f"(exit {status})\n{command}"],
                cwd=folder,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                timeout=120,
                check=False,
            )
            status = result.returncode
            problem = f"$ {command}\nprinted, with status {status}:\n{result.stdout}"
            assert matches(shown, result.stdout), f"{problem}\nbut the page shows:\n{shown}"
            assert status == 0 or shown.replace("...", "").strip(), problem
