"""The open-source Unity Catalog server on loopback, and a test's own schema in it."""

import base64
import contextlib
import hmac
import http.client
import json
import os
import sys
import uuid
from pathlib import Path
from urllib.parse import urlencode

from bench import stores
from bench.proxy import Proxy, Reply
from tools.ports import free_port

JARS = Path(sys.prefix) / "share/lakekey/unity-jars"
JAVA = [f"{sys.prefix}/lib/jvm/bin/java", "-Xmx400m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
API = "/api/2.1/unity-catalog/"
MANAGED = "managed"
# An external location must name a credential, even on a disk.
UNUSED = "unused"
GOOGLE_TOKEN = "lent-by-the-catalog"
# The catalog keeps the columns that it is told. lakekey takes them from the table.
FIELD = {"name": "id", "type": "long", "nullable": True, "metadata": {}}
COLUMN = {"name": "id", "type_name": "LONG", "type_text": "bigint", "type_json": json.dumps(FIELD)}

# For S3 the server gets credentials from MinIO's STS, which holds them to one table and operation.
# For Azure it hands out "<tenantId>/<clientId>/<clientSecret>", and for Google jsonKeyFilePath.
SETTINGS = f"""
server.env=dev
server.authorization=enable
server.allowed-issuers=internal
server.audiences=lakekey
server.iceberg-table.enabled=true
storage-root.tables={{managed_root}}
s3.bucketPath.0=s3://{stores.BUCKET}
s3.region.0={stores.REGION}
s3.awsRoleArn.0=arn:aws:iam::000000000000:role/lake
s3.accessKey.0={stores.ACCOUNT}
s3.secretKey.0={stores.SECRET}
adls.storageAccountName.0={stores.ACCOUNT}
adls.testMode.0=true
adls.tenantId.0={{signature}}&unused=a
adls.clientId.0=b
adls.clientSecret.0=c
gcs.bucketPath.0=gs://{stores.BUCKET}
gcs.jsonKeyFilePath.0={GOOGLE_TOKEN}
gcs.credentialGenerator.0=io.unitycatalog.server.service.credential.gcp.TestingCredentialGenerator
"""
DATABASE = """
hibernate.connection.driver_class=org.h2.Driver
hibernate.connection.url=jdbc:h2:mem:catalog;DB_CLOSE_DELAY=-1
hibernate.hbm2ddl.auto=update
"""


def azure_signature():
    """A shared access signature for the whole account."""
    fields = {"sp": "rwdlac", "ss": "b", "srt": "sco", "se": "2999-01-01T00:00:00Z"}
    version = "2019-12-12"
    signed = "{}\n{sp}\n{ss}\n{srt}\n\n{se}\n\n\n{}\n".format(stores.ACCOUNT, version, **fields)
    digest = hmac.digest(base64.b64decode(stores.SECRET), signed.encode(), "sha256")
    return urlencode(fields | {"sv": version, "sig": base64.b64encode(digest)})


class Server:
    def __init__(self, port, token):
        self.port, self.token = port, token

    def send(self, method, path, body=None):
        """As the administrator."""
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request(method, API + path, body and json.dumps(body), headers)
            reply = connection.getresponse()
            text = reply.read()
        assert reply.status < 300, text
        return json.loads(text) if text.startswith(b"{") else None


@contextlib.contextmanager
def running(folder, minio, managed_root=f"s3://{stores.BUCKET}/{MANAGED}"):
    assert any(JARS.glob("unitycatalog-server*")), f"{JARS} is empty: ./dev test fetches it"
    settings = folder / "etc/conf"
    settings.mkdir(parents=True)
    (settings / "server.properties").write_text(
        SETTINGS.format(signature=azure_signature(), managed_root=managed_root)
    )
    (settings / "hibernate.properties").write_text(DATABASE)
    port = free_port()
    with stores.serving(
        [*JAVA, "-cp", f"{JARS}/*", Path(__file__).parent / "unity/Catalog.java", port],
        port,
        folder,
        AWS_ENDPOINT_URL=f"http://127.0.0.1:{minio.port}",
        AWS_REGION=stores.REGION,
        AWS_ACCESS_KEY_ID=stores.ACCOUNT,
        AWS_SECRET_ACCESS_KEY=stores.SECRET,
        AWS_EC2_METADATA_DISABLED="true",
    ):
        server = Server(port, (folder / "token.txt").read_text())
        server.send("POST", "catalogs", {"name": "main"})
        role = {"role_arn": "arn:aws:iam::000000000000:role/unused"}
        server.send(
            "POST", "credentials", {"name": UNUSED, "purpose": "STORAGE", "aws_iam_role": role}
        )
        yield server


class Schema:
    """`schema / "t"` is a uc:// name."""

    def __init__(self, server, folder, name=None, managed_on_disk=False):
        self.server, self.folder = server, folder
        self.name = name or f"s{uuid.uuid4().hex[:12]}"
        self.url = f"uc://main.{self.name}"
        schema = {"catalog_name": "main", "name": self.name}
        if managed_on_disk:
            schema["storage_root"] = root = (folder / MANAGED).as_uri()
            server.send(
                "POST",
                "external-locations",
                {"name": self.name, "url": root, "credential_name": UNUSED},
            )
        server.send("POST", "schemas", schema)

    def __truediv__(self, table):
        return f"{self.url}.{table}"

    def register(self, table, location=None, format="DELTA"):
        """An external table, by default in the folder of its name."""
        where = {"catalog_name": "main", "schema_name": self.name, "name": table}
        what = {"table_type": "EXTERNAL", "data_source_format": format}
        columns = [COLUMN | {"position": 0}]
        location = location or (self.folder / table).as_uri()
        self.server.send(
            "POST", "tables", where | what | {"columns": columns, "storage_location": location}
        )
        return self / table

    def drop(self, table):
        self.server.send("DELETE", f"tables/main.{self.name}.{table}")


class Gateway(Proxy):
    """Stands between the program and the server, and aims the environment at itself."""

    def __init__(self, server):
        super().__init__(server.port)
        self.catalog = server
        # A developer's own profiles and login stay out of it.
        for name in [name for name in os.environ if name.startswith("DATABRICKS_")]:
            del os.environ[name]
        os.environ["DATABRICKS_CONFIG_FILE"] = os.environ["DATABRICKS_CLI_PATH"] = os.devnull
        os.environ["DATABRICKS_HOST"] = f"http://127.0.0.1:{self.server_port}"
        os.environ["DATABRICKS_TOKEN"] = server.token

    def edit(self, part, change):
        """Has `change` alter the server's reply to each request with `part` in its path."""
        earlier = self.meddle

        def meddle(request):
            if part not in request.path:
                return earlier(request)
            body = json.loads(request.body) if request.body else None
            reply = self.catalog.send(request.method, request.path.removeprefix(API), body)
            change(reply)
            return Reply(200, json.dumps(reply).encode())

        self.meddle = meddle

    def asked(self, part):
        return [request for request in self.requests if part in request.path]


def forget_store_credentials():
    """So that only the catalog's can work. The endpoints stay."""
    for name in (
        "AWS_ACCESS_KEY_ID",
        "AWS_SECRET_ACCESS_KEY",
        "AZURE_STORAGE_ACCOUNT_KEY",
        "GOOGLE_OAUTH_ACCESS_TOKEN",
    ):
        os.environ[name] = base64.b64encode(b"wrong").decode()
