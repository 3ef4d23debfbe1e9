"""Stands between the program and the reference catalog, to act as other catalogs do."""

import json
import os
import urllib.error
import urllib.request
from urllib.parse import urlsplit

from bench.proxy import Proxy, Reply


def configure(**settings):
    """For the catalog `ice`. Two underscores stand for a dot, and one for a hyphen."""
    for name, value in settings.items():
        os.environ[f"PYICEBERG_CATALOG__ICE__{name.upper()}"] = str(value)


def as_json(body, status=200):
    return Reply(status, json.dumps(body).encode(), {"content-type": "application/json"})


def failure(status, message):
    return as_json({"error": {"message": message, "type": "Failure", "code": status}}, status)


def error_of(lakekey, *command, **options):
    error = lakekey.json(*command, status=2, **options)["error"]
    return f"{error['message']}\n{error['hint']}"


class Front(Proxy):
    """It aims the environment at itself."""

    def __init__(self, catalog_url):
        super().__init__(urlsplit(catalog_url).port)
        self.catalog_url, self.url = catalog_url, f"http://127.0.0.1:{self.server_port}"
        configure(uri=self.url)

    def on(self, part, answer):
        """`answer` sees each request with `part` in its method and path, before earlier ones do."""
        earlier = self.meddle
        self.meddle = lambda request: (
            (part in f"{request.method} {request.path}" and answer(request)) or earlier(request)
        )

    def relay(self, request):
        """The catalog's status and JSON."""
        sent = urllib.request.Request(
            self.catalog_url + request.path,
            request.body or None,
            {"Content-Type": "application/json"},
            method=request.method,
        )
        try:
            with urllib.request.urlopen(sent) as reply:
                return reply.status, json.loads(reply.read() or "{}")
        except urllib.error.HTTPError as error:
            return error.code, json.loads(error.read() or "{}")

    def edit(self, part, change):
        """Has `change` alter the catalog's good replies to such requests."""

        def answer(request):
            status, body = self.relay(request)
            if status == 200:
                change(body)
            return as_json(body, status) if status != 204 else Reply(204)

        self.on(part, answer)

    def asked(self, part):
        return [each for each in self.requests if part in f"{each.method} {each.path}"]
