"""lakekey and Databricks' SDK sign in to one mock of a workspace, and must ask the same."""

import base64
import itertools
import json
import os
import sys
import time
from unittest import mock
from urllib.parse import parse_qs

import pytest
from databricks.sdk import WorkspaceClient
from delta_tables import append

from bench.proxy import Proxy, Reply

TABLE = "/api/2.1/unity-catalog/tables/main.s.t"
PRINCIPAL = {"CLIENT_ID": "robot", "CLIENT_SECRET": "hush+/=:"}
PROFILES = """
; A comment
[DEFAULT]
host = {host}
token = hush-default
workspace_id = 1
[robot]
Host: {host}/
client_id=robot
client_secret = hush%#;
scopes = unity-catalog, files
[person]
host = {host}
auth_type = databricks-cli
"""
COMMAND = """#!{python}
import json, sys
if sys.argv[1] == "version":
    print(json.dumps(dict(zip(["Major", "Minor", "Patch"], {version}))))
else:
    token = "hush" + "_".join(sys.argv[1:]) + sys.stdin.isatty() * "!"
    expiry = "2999-01-01T00:00:00.5+01:00"
    print(json.dumps({{"access_token": token, "token_type": "Bearer", "expiry": expiry}}))
"""


class Workspace(Proxy):
    """Answers every request itself. `seen` holds what a server can tell from each."""

    def __init__(self, folder):
        super().__init__(0)
        self.host, self.folder = f"http://127.0.0.1:{self.server_port}", folder
        self.description = {"oidc_endpoint": f"{self.host}/oidc"}
        self.seen, self.ends, self.life, self.numbers = [], {}, 3600, itertools.count()
        self.meddle = self.answer

    def answer(self, request):
        path = request.path.rstrip("?")
        headers = [request.headers.get(n) for n in ("authorization", "x-databricks-workspace-id")]
        self.seen.append((request.method, path, *headers, parse_qs(request.body.decode())))
        if path == "/.well-known/databricks-config":
            reply = self.description
        elif path.endswith("/.well-known/oauth-authorization-server"):
            issuer = self.host + path.partition("/.well-known")[0]
            reply = {"token_endpoint": f"{issuer}/v1/token", "authorization_endpoint": issuer}
        elif path.endswith("/v1/token"):
            token = f"hush-{next(self.numbers)}"
            self.ends[f"Bearer {token}"] = time.time() + self.life
            reply = {"access_token": token, "token_type": "Bearer", "expires_in": self.life}
        elif time.time() > self.ends.get(headers[0], float("inf")):
            return Reply(401, json.dumps({"message": f"{headers[0]} has expired"}).encode())
        else:
            reply = {"catalog_name": "main", "schema_name": "s", "name": "t", "table_id": "1"}
            reply |= {"table_type": "EXTERNAL", "data_source_format": "DELTA"}
            reply |= {"storage_location": (self.folder / "t").as_uri()}
        return Reply(200, json.dumps(reply).encode(), {"content-type": "application/json"})

    def configure(self, **settings):
        os.environ.update(
            {f"DATABRICKS_{k}": v.format(host=self.host) for k, v in settings.items()}
        )

    def install_command(self, version):
        command = self.folder / "bin/databricks"
        command.parent.mkdir()
        command.write_text(COMMAND.format(python=sys.executable, version=version))
        command.chmod(0o755)

    def asked_by(self, client):
        """Up to the first request for the table. With a token, only the SDK asks for more."""
        self.seen, self.numbers = [], itertools.count()
        client()
        seen = self.seen[: [each[1] for each in self.seen].index(TABLE) + 1]
        return seen if any(each[0] == "POST" for each in seen) else seen[-1:]


@pytest.fixture
def workspace(tmp_path):
    append(tmp_path / "t", id=[1])
    # With nothing else in the environment, the SDK has no other identity or host to try.
    bare = {"HOME": str(tmp_path), "PATH": str(tmp_path / "bin"), "NO_PROXY": "127.0.0.1"}
    with Workspace(tmp_path) as server, mock.patch.dict(os.environ, bare, clear=True):
        (tmp_path / ".databrickscfg").write_text(PROFILES.format(host=server.host))
        yield server


def compare(lakekey, workspace):
    theirs = workspace.asked_by(lambda: WorkspaceClient().tables.get("main.s.t"))
    assert workspace.asked_by(lambda: lakekey("cat", "uc://main.s.t")) == theirs
    assert theirs[-1][2].startswith("Bearer hush")
    return theirs


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"HOST": "{host}", "TOKEN": "hush"},
        {"HOST": "{host}/browse/folders?o=123#x", "TOKEN": "hush"},
        {"CONFIG_PROFILE": "DEFAULT", "TOKEN": "hush-wins"},
        {"CONFIG_PROFILE": "robot"},
        {"HOST": "{host}", **PRINCIPAL},
        {"HOST": "{host}", "GROUP_ID": "7", **PRINCIPAL},
        {"HOST": "{host}", "TOKEN": "hush", "AUTH_TYPE": "oauth-m2m", **PRINCIPAL},
        {"HOST": "{host}", "TOKEN": "hush", "AUTH_TYPE": "pat", **PRINCIPAL},
    ],
)
def test_the_same_settings_give_the_same_requests(lakekey, workspace, settings):
    workspace.configure(**settings)
    compare(lakekey, workspace)


def test_another_file_names_its_default_profile(lakekey, workspace, tmp_path):
    text = PROFILES.format(host=workspace.host) + "[__settings__]\ndefault_profile = robot\n"
    (tmp_path / "other").write_bytes(text.replace("\n", "\r\n").encode())
    workspace.configure(CONFIG_FILE="~/other")
    assert compare(lakekey, workspace)[2][4]["scope"] == ["files unity-catalog"]


def test_a_host_of_many_workspaces_is_told_which(lakekey, workspace):
    issuer = workspace.host + "/oidc/accounts/{account_id}"
    workspace.description = {"oidc_endpoint": issuer, "account_id": "a", "workspace_id": "42"}
    workspace.configure(HOST="{host}", **PRINCIPAL)
    assert compare(lakekey, workspace)[-1][3] == "42"


@pytest.mark.parametrize("version", [(0, 200, 0), (0, 250, 0), (0, 300, 1)])
@pytest.mark.parametrize("settings", [{"CONFIG_PROFILE": "person"}, {"HOST": "{host}"}])
def test_a_login_comes_from_the_same_command(lakekey, workspace, settings, version):
    workspace.install_command(version)
    workspace.configure(**settings)
    assert "auth_token_--" in compare(lakekey, workspace)[-1][2]


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"CONFIG_PROFILE": "nobody"}, "has no profile nobody"),
        ({"TOKEN": "hush", "AUTH_TYPE": "pat"}, "set DATABRICKS_HOST"),
        ({"HOST": "{host}", "TOKEN": "hush", **PRINCIPAL}, "both a token and a service principal"),
        ({"CONFIG_PROFILE": "person"}, "it is not installed"),
        ({"HOST": "{host}", "AUTH_TYPE": "pat"}, "needs a token"),
    ],
)
def test_both_refuse_the_same_settings(lakekey, workspace, settings, said):
    workspace.configure(**settings)
    with pytest.raises(ValueError, match=r"profile|configure"):
        WorkspaceClient()
    error = lakekey("cat", "uc://main.s.t", status=2).stderr
    assert said in error and "hush" not in error


def test_other_identities_are_refused_by_name(lakekey, workspace):
    workspace.install_command((0, 300, 0))
    workspace.configure(HOST="{host}")
    for name, value in [("ARM_CLIENT_SECRET", "hush"), ("DATABRICKS_AUTH_TYPE", "azure-cli")]:
        error = lakekey.json("cat", "uc://main.s.t", status=2, env={name: value})["error"]
        assert error["kind"] == "unsupported" and "hush" not in str(error)
    assert not workspace.seen


def test_a_server_without_authentication_needs_none(lakekey, workspace):
    workspace.configure(HOST="{host}")
    assert lakekey("cat", "uc://main.s.t").stdout == "id\n1\n"
    assert {each[2] for each in workspace.seen} == {None}


@pytest.mark.parametrize("is_revoked", [False, True])
def test_a_token_is_renewed_during_a_job(lakekey, workspace, is_revoked):
    """After a pause, the name is looked up again."""
    workspace.life, statuses = 3600 if is_revoked else 2, []
    workspace.configure(HOST="{host}", **PRINCIPAL)

    def dawdle(request):
        reply = workspace.answer(request)
        if request.path == TABLE:
            statuses.append(reply.status)
        if request.path.endswith("/v1/token") or len(statuses) != 1:
            return reply
        time.sleep(1.2)
        if is_revoked:
            workspace.ends["Bearer hush-0"] = 0
        return reply

    workspace.meddle = dawdle
    lakekey("sql", "FROM 'uc://main.s.t' UNION ALL FROM 'uc://main.s.u'")
    assert statuses.count(401) <= is_revoked and workspace.seen[-1][2] != "Bearer hush-0"


def test_a_failed_sign_in_shows_no_secret(lakekey, workspace):
    workspace.configure(HOST="{host}", **PRINCIPAL)

    def refuse(request):
        if request.method != "POST":
            return workspace.answer(request)
        basic = request.headers["authorization"].split()[1]
        said = f"{basic} is {base64.b64decode(basic).decode()}"
        return Reply(401, json.dumps({"error_description": said}).encode())

    workspace.meddle = refuse
    assert "*** is robot:*** (HTTP 401)" in lakekey("cat", "uc://main.s.t", status=2).stderr
    # The secret is not sent in the clear to where a server points.
    workspace.description = {"oidc_endpoint": f"http://login.localhost:{workspace.server_port}"}
    assert "uses HTTPS" in lakekey("cat", "uc://main.s.t", status=2).stderr
