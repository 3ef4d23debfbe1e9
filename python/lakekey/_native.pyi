from collections.abc import Callable
from typing import TypeAlias

from lakekey._values import Value

#: Takes the kind of an event, its JSON and its text. True cancels the call.
_Listener: TypeAlias = Callable[[str, bytes, bytes], bool]
_Values: TypeAlias = tuple[Value, ...]

def definitions() -> bytes: ...
def new_cache() -> object: ...
def table_path(listener: _Listener, lake: bytes, name: bytes, /) -> bytes: ...
def run_command(
    listener: _Listener, name: str, values: _Values, wants_rows: bool, cache: object, /
) -> object: ...
def server_flags(listener: _Listener, name: str, values: _Values, /) -> list[bytes]: ...
def make_job(
    listener: _Listener, values: _Values, partition_bytes: int, tasks: int, /
) -> bytes: ...
def run_step(
    listener: _Listener,
    step: str,
    job: bytes,
    packets: tuple[bytes, ...],
    threads: int,
    allow_spark_writers: bool,
    /,
) -> list[tuple[int, bytes]]: ...
def export_rows(rows: object, /) -> object: ...
def describe_rows(rows: object, max_rows: int, /) -> bytes: ...
