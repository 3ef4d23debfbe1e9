"""What `cmake --install` leaves works with no environment, and other projects can build on it."""

import json
import platform
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
CONSUMER = ROOT / "tests/consumer"


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture
def prefix(lakekey_binary, tmp_path):
    """Installed in one place and then moved, as packagers do."""
    build = lakekey_binary.parent.parent
    run("cmake", "--install", build, "--prefix", tmp_path / "staged")
    (tmp_path / "rows.csv").write_text("id,n\n1,1\n1,2\n2,3\n")
    return (tmp_path / "staged").rename(tmp_path / "prefix")


def test_the_program_needs_no_environment_even_for_sql(prefix, lakekey_binary, tmp_path):
    for program in (lakekey_binary, prefix / "bin/lakekey"):
        arguments = ["check", "rows.csv", "--key", "id", "--where", "n > 1", "--json"]
        assert json.loads(run(program, *arguments, cwd=tmp_path, env={}))["rows"] == 2
    assert sorted(path.name for path in tmp_path.iterdir()) == ["prefix", "rows.csv"]
    if platform.machine() == "x86_64":
        assert "libaws" not in run("ldd", prefix / "bin/lakekey", env={})


def test_another_project_links_the_library(prefix, tmp_path):
    build = tmp_path / "build"
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/library.md").read_text(), re.S))
    (example := tmp_path / "example.cc").write_text(blocks["cpp"])
    settings = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DMANUAL_EXAMPLE={example}"]
    run("cmake", "-S", CONSUMER, "-B", build, "-G", "Ninja", *settings)
    run("cmake", "--build", build)
    program = build / "count_duplicates"
    assert run(program, "rows.csv", "id", cwd=tmp_path, env={}) == "1 of 2 keys repeat\n"
    assert run(program, "rows.csv", "nope", cwd=tmp_path, env={}) == "refused: usage\n"
    data = shutil.copytree(ROOT / "examples/data", tmp_path / "data")
    assert run(build / "manual_example", cwd=data, env={}) == blocks["text"]
