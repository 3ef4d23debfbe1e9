import threading

import pyarrow as pa
from deltalake import write_deltalake

import lakekey as lk


def test_watch_once_and_until_it_is_stopped():
    rows = pa.table({"id": [1]})
    lk.merge("lake/t", rows, key="id", quiet=True)
    assert lk.watch("lake", once=True).tables == 1
    stop, looks = threading.Event(), []

    def on_batch(look):
        looks.append(look.violations)
        if look:
            write_deltalake("lake/t", rows, mode="append")
        else:
            stop.set()

    report = lk.watch("lake", interval="10ms", stop=stop, on_batch=on_batch)
    assert not report and looks == [0, 1]
    assert [(alert["alert"], alert["commit_version"]) for alert in report.alerts] == [("broken", 1)]
