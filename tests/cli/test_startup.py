"""Libraries that a command does not use are not loaded, and a missing one is an error."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

from tools.defer import DEFERRED, DT_DEFERRED, Elf

pytestmark = pytest.mark.skipif(os.uname().machine != "x86_64", reason="nothing is deferred")
ROWS = pa.table({"id": [1, 2], "v": ["a", "b"]})
#: Nothing listens on this port.
NO_STORES = {
    "AWS_ENDPOINT_URL": "http://127.0.0.1:1",
    "AWS_REGION": "us-east-1",
    "AWS_ACCESS_KEY_ID": "key",
    "AWS_SECRET_ACCESS_KEY": "secret",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AZURE_STORAGE_CONNECTION_STRING": "AccountName=a;AccountKey=a2V5;BlobEndpoint=http://127.0.0.1:1/a",
}


def loaded(lakekey, *args):
    log = lakekey(*args, env={"LD_DEBUG": "libs"}).stderr
    return {Path(path).name for path in re.findall(r"calling init: (\S+)", log)}


@pytest.fixture
def files(tmp_path):
    for codec in ("snappy", "zstd", "brotli"):
        pq.write_table(ROWS, tmp_path / f"{codec}.parquet", compression=codec)
    pyarrow.orc.write_table(ROWS, tmp_path / "rows.orc")
    (tmp_path / "rows.csv").write_text("id,v\n1,a\n2,b\n")


@pytest.mark.usefixtures("files")
def test_local_commands_load_no_deferred_library(lakekey):
    for command in (
        ["check", "snappy.parquet", "--key=id"],
        ["check", "zstd.parquet", "--key=id"],
        ["dedup", "rows.csv", "--key=id", "-o", "t"],
        ["merge", "t", "rows.csv", "--key=id"],
    ):
        names = loaded(lakekey, *command)
        assert any(name.startswith("libarrow.") for name in names)
        assert not [name for name in names if name.startswith(DEFERRED)], command


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize(
    ("file", "library"), [("rows.orc", "liborc"), ("brotli.parquet", "libbrotli")]
)
def test_a_format_loads_its_own_library_and_no_sdk(lakekey, file, library):
    names = loaded(lakekey, "check", file, "--key=id")
    assert any(name.startswith(library) for name in names)
    assert not [name for name in names if name.startswith(("libaws", "libazure"))]


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize(
    "name",
    [
        "ARROW_DEFAULT_MEMORY_POOL",
        "ARROW_IO_THREADS",
        "ARROW_LOGGING_BACKEND",
        "ARROW_TRACING_BACKEND",
        "ARROW_USER_SIMD_LEVEL",
        "LD_BIND_NOW",
    ],
)
@pytest.mark.parametrize("value", ["ostream", "arrow_otlp_stderr"])
def test_settings_of_arrow_and_the_linker_do_no_harm(lakekey, name, value):
    for file in ("brotli.parquet", "rows.orc"):
        assert "holds" in lakekey("check", file, "--key=id", env={name: value}).stdout


@pytest.fixture(scope="module")
def crippled(lakekey_binary, tmp_path_factory):
    """A copy of the program in which every deferred library has a name that no file has."""
    prefix = tmp_path_factory.mktemp("crippled")
    build = lakekey_binary.parent.parent
    for source in (lakekey_binary, *build.glob("lib/lakekey/*")):
        elf = Elf(source)
        for _, name in elf.entries(DT_DEFERRED):
            elf.data[elf.strings + name + len(elf.string(name)) - 1] = ord("X")
        target = prefix / source.relative_to(build)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(elf.data)
        target.chmod(0o755)
    yield prefix / lakekey_binary.relative_to(build)
    shutil.rmtree(prefix)


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize(
    ("source", "library"),
    [
        ("rows.orc", "liborc"),
        ("brotli.parquet", "libbrotli"),
        ("s3://bucket/rows.csv", "libaws"),
        ("abfss://container@a.dfs.core.windows.net/rows.csv", "libazure"),
    ],
)
def test_a_missing_library_is_an_error_that_names_it(crippled, tmp_path, source, library):
    def check(name):
        command = [crippled, "check", name, "--key=id", "--json"]
        return subprocess.run(
            command, cwd=tmp_path, env=NO_STORES, capture_output=True, check=False
        )

    assert check("zstd.parquet").returncode == 0
    result = check(source)
    assert result.returncode == 2
    assert f"cannot load {library}" in json.dumps(json.loads(result.stdout))


@pytest.mark.usefixtures("files")
def test_the_program_alone_runs_on_the_original_libraries(lakekey_binary, tmp_path):
    program = shutil.copy(lakekey_binary, tmp_path)
    subprocess.run([program, "check", "rows.orc", "--key=id"], cwd=tmp_path, env={}, check=True)
