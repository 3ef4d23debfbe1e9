"""Iceberg tables in object stores, with a catalog's credentials and settings."""

import os
import time
from urllib.parse import parse_qs, urlsplit

import pyarrow as pa
import pytest
import unity_catalog
from iceberg_front import configure, error_of
from pyiceberg.catalog.rest import RestCatalog
from remote import each_store, obey_conditions

from bench import stores
from bench.proxy import Reply
from tools.iceberg import Namespace

on_s3 = pytest.mark.xdist_group("s3")
MERGE = ("-", "--input-format=csv", "--key=k")
HOST = f"{stores.ACCOUNT}.dfs.core.windows.net"
S3_KEYS = {"s3.access-key-id": stores.ACCOUNT, "s3.secret-access-key": stores.SECRET}


@pytest.fixture
def lake(iceberg_catalog, remote_on, front):
    """Makes a namespace in a kind of store, which the environment then no longer leads to."""

    def make(kind):
        closed = os.environ["AWS_ENDPOINT_URL"]
        remote = remote_on(kind)
        remote.endpoint = os.environ["AWS_ENDPOINT_URL"]
        stores.aim_at(urlsplit(closed).port)
        unity_catalog.forget_store_credentials()
        return Namespace(iceberg_catalog, remote.url), remote

    return make


def vend(front, config, credentials=list):
    def add(reply):
        if "metadata" in reply:
            reply.update({"config": config, "storage-credentials": credentials()})

    front.edit("/tables", add)


def round_trip(lakekey, table):
    lakekey("merge", table, *MERGE, input="k,v\n1,a\n2,b\n")
    lakekey("merge", table, *MERGE, input="k,v\n2,c\n")
    assert sorted(lakekey("cat", table).stdout.split()) == ["1,a", "2,c", "k,v"]


@each_store
def test_vended_credentials_and_endpoints_replace_the_environments(lakekey, lake, front, kind):
    ice, remote = lake(kind)
    if kind == "gcs":
        obey_conditions(remote)
    config, secrets = {
        "s3": ({"s3.endpoint": remote.endpoint, "s3.path-style-access": "true"}, S3_KEYS),
        "azure": (
            {f"adls.connection-string.{HOST}": f"{remote.endpoint}/{stores.ACCOUNT}"},
            {f"adls.sas-token.{HOST}": unity_catalog.azure_signature()},
        ),
        "gcs": ({"gcs.service.host": remote.endpoint}, {"gcs.oauth2.token": "vended"}),
    }[kind]
    wrong = dict.fromkeys(secrets, "wrong")
    vend(
        front,
        config | wrong,
        lambda: [
            {"prefix": remote.url, "config": wrong},
            {"prefix": remote / "t/", "config": secrets},
            {"prefix": remote / "t/other", "config": wrong},
        ],
    )
    round_trip(lakekey, ice / "t")
    assert front.requests[-1].headers["x-iceberg-access-delegation"] == "vended-credentials"
    if kind == "gcs":
        assert {each.headers["authorization"] for each in remote.proxy.requests} == {
            "Bearer vended"
        }


@pytest.mark.parametrize(
    "kind", [pytest.param(k, marks=pytest.mark.xdist_group(k)) for k in ("s3", "azure")]
)
def test_a_store_is_reached_by_the_users_settings(lakekey, lake, kind):
    ice, remote = lake(kind)
    configure(s3__endpoint=remote.endpoint, s3__region=stores.REGION)
    configure(s3__access_key_id=stores.ACCOUNT, s3__secret_access_key=stores.SECRET)
    configure(adls__account_key=stores.SECRET, adls__blob_storage_scheme="http")
    configure(adls__blob_storage_authority=urlsplit(remote.endpoint).netloc)
    round_trip(lakekey, ice / "t")


@on_s3
def test_files_outside_the_tables_location_get_its_credentials(lakekey, lake, front, store_of):
    ice, remote = lake("s3")
    direct = {"s3.endpoint": f"http://127.0.0.1:{store_of('s3').port}", "s3.region": stores.REGION}
    ice.catalog = RestCatalog("ice", uri=front.catalog_url, **direct, **S3_KEYS)
    elsewhere = {"write.data.path": remote / "elsewhere"}
    ice.create("t", pa.table({"k": [1, 2], "v": ["a", "old"]}), properties=elsewhere)
    vend(front, {"s3.endpoint": remote.endpoint} | S3_KEYS)
    round_trip(lakekey, ice / "t")
    assert sorted(ice.read("t")["v"].to_pylist()) == ["a", "c"]


@on_s3
def test_keys_that_the_store_refuses_are_renewed(lakekey, lake, front):
    ice, remote = lake("s3")
    os.environ.update(AWS_ACCESS_KEY_ID=stores.ACCOUNT, AWS_SECRET_ACCESS_KEY=stores.SECRET)
    configure(s3__endpoint=remote.endpoint)
    round_trip(lakekey, ice / "t")
    unity_catalog.forget_store_credentials()
    stale = S3_KEYS | {"s3.secret-access-key": "stale"}
    remote.proxy.requests.clear()
    vend(
        front, {}, lambda: [{"prefix": "s3", "config": S3_KEYS if remote.proxy.requests else stale}]
    )
    assert len(lakekey("cat", ice / "t").stdout.split()) == 3


@pytest.mark.xdist_group("azure")
def test_a_signature_is_renewed_before_it_expires(lakekey, lake, front):
    ice, remote = lake("azure")
    configure(adls__connection_string=f"{remote.endpoint}/{stores.ACCOUNT}")

    def short_lived():
        end = time.time_ns() // 10**6 + 1500
        config = {
            f"adls.sas-token.{HOST}": f"{unity_catalog.azure_signature()}&ends={end}",
            f"adls.sas-token-expires-at-ms.{HOST}": str(end),
        }
        return [{"prefix": remote.url, "config": config}]

    vend(front, {}, short_lived)
    lakekey("merge", ice / "t", *MERGE, input="k,v\n1,a\n")
    late = []

    def check(request):
        ends = int(parse_qs(urlsplit(request.path).query)["ends"][0])
        late.append(time.time_ns() // 10**6 > ends)
        time.sleep(1.6 if len(late) == 1 else 0)
        return Reply(500) if len(late) == 1 else None

    remote.proxy.meddle = check
    lakekey("cat", ice / "t")
    assert len(late) > 1
    assert not late[1]


@on_s3
@pytest.mark.parametrize("setting", ["s3.role-arn", "s3.sse.type", "s3.remote-signing-enabled"])
def test_a_setting_that_would_be_ignored_is_refused(lakekey, lake, front, setting):
    ice, remote = lake("s3")
    del os.environ["AWS_ACCESS_KEY_ID"]
    keys = S3_KEYS if "sse" in setting else {}
    vend(front, {"s3.endpoint": remote.endpoint, setting: "true"} | keys)
    assert setting in error_of(lakekey, "merge", ice / "t", *MERGE, input="k\n1\n")
    assert not remote.names()
