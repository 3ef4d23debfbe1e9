"""A table that has forgotten the key (1, eu), with its history, and then the price 9.50."""

import base64
import hashlib
import hmac
import json
import tarfile
from pathlib import Path

import pytest
from forgetting import send


@pytest.fixture(autouse=True)
def sample(lakekey):
    with tarfile.open(Path(__file__).with_name("forgotten") / "v1.tar.xz") as archive:
        archive.extractall(lakekey.folder, filter="data")


def test_its_keys_stay_blocked_and_its_history_erased(lakekey):
    report = send(lakekey, "merge", "t", "id,region,price 1,eu,1 1,us,1 5,us,9.5")
    assert (report["inserted"], report["stale"]) == (1, 2)
    assert lakekey.json("forget", "t", "1,eu")["tables"][0]["versions_lost"] == 0


def test_the_hashes_are_as_documented(lakekey):
    properties = lakekey.json("table", "describe", "t")["properties"]
    stored = json.loads(properties["lakekey.forgotten"])
    salt = base64.b64decode(stored["salt"])
    assert [base64.b64decode(each["hashes"]) for each in stored["keys"]] == [
        hmac.digest(salt, text, hashlib.sha256)[:16] for text in (b"1:12:eu", b"3:9.5")
    ]
