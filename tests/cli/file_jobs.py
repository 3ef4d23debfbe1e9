"""The four commands that take each file once, behind one interface."""

import gzip
import io
import json
import os
import shutil
import time

import pyarrow as pa
import pyarrow.parquet as pq
from delta_tables import rows

COMMANDS = ("stream", "run", "merge", "cdc")
APPENDING = ("stream", "run")


class FileJob:
    """Reads `source` into the table `t` of `lake`. Rows have an `id` and a `v`."""

    def __init__(self, lakekey, command, source="in"):
        self.lakekey, self.command, self.folder = lakekey, command, lakekey.folder
        self.source, self.lake, self.checkpoint = source, "lake", "state"
        self.warnings = ""

    def start(self, status, options):
        table = f"{self.lake}/t"
        if self.command == "run":
            names = {"allow_overwrites": "allowOverwrites", "copied_files": "copiedFiles"}
            words = {"on": "true", "off": "false", "same": "'same'", "new": "'new'"}
            more = "".join(f", {names[name]} => {words[word]}" for name, word in options.items())
            query = f"SELECT id, v FROM STREAM read_files('{self.source}'{more})"
            (self.folder / "p.sql").write_text(f"CREATE STREAMING TABLE t AS {query}")
            return self.lakekey.json("run", "p.sql", "--lake", self.lake, status=status)
        flags = [f"--{name.replace('_', '-')}={word}" for name, word in options.items()]
        args = {
            "stream": (
                self.source,
                "-o",
                table,
                "--once",
                "--ttl=1h",
                "--checkpoint",
                self.checkpoint,
            ),
            "merge": (table, self.source, "--new-files-only", "--ties=last"),
            "cdc": (table, self.source, "--sequence-by=v"),
        }[self.command]
        result = self.lakekey(self.command, *args, "--key=id", "--json", *flags, status=status)
        self.warnings = result.stderr
        return json.loads(result.stdout)

    def take(self, **options):
        """The number of rows that a run reads."""
        report = self.start(0, options)
        if self.command == "run":
            self.warnings = "\n".join(report["warnings"])
            return report["steps"][0]["inserted"]
        return report["rows_in" if self.command == "stream" else "source_rows"]

    def refusal(self, status=2):
        report = self.start(status, {})
        error = report.get("error") or report["steps"][0]["error"]
        return f"{error['message']}\n{error['hint']}"

    def rows(self):
        return rows(self.folder / self.lake / "t", "id, v")

    def ids(self):
        return [number for number, _ in self.rows()]

    def write(self, name, ids, v=0):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encode(name, ids, v))
        return path

    def append(self, name, ids):
        with (self.folder / name).open("ab") as file:
            file.write(encode(name, ids, has_header=file.tell() == 0))

    def rename(self, old, new):
        (self.folder / new).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / old).rename(self.folder / new)

    def copy(self, old, new):
        """Keeps neither inodes nor times."""
        if (self.folder / old).is_dir():
            shutil.copytree(self.folder / old, self.folder / new, copy_function=shutil.copyfile)
        else:
            shutil.copyfile(self.folder / old, self.folder / new)

    def remove(self, name):
        path = self.folder / name
        shutil.rmtree(path) if path.is_dir() else path.unlink()

    def compress(self, name):
        path = self.folder / name
        packed = path.with_name(f"{path.name}.gz")
        packed.write_bytes(gzip.compress(path.read_bytes()))
        os.utime(packed, ns=(path.stat().st_atime_ns, path.stat().st_mtime_ns))
        path.unlink()


def encode(name, ids, v=0, has_header=True):
    if ".parquet" in name:
        buffer = io.BytesIO()
        pq.write_table(pa.table({"id": list(ids), "v": [v] * len(ids)}), buffer)
        return buffer.getvalue()
    if ".csv" in name:
        text = "id,v\n" * has_header + "".join(f"{number},{v}\n" for number in ids)
    else:
        text = "".join(f'{{"id":{number},"v":{v}}}\n' for number in ids)
    return gzip.compress(text.encode(), mtime=0) if name.endswith(".gz") else text.encode()


def let_the_clock_tick():
    """After this, a file's stamp is relied on, and the next change gives another time."""
    time.sleep(0.03)
