"""A stand-in for a schema registry on loopback, and Avro messages in Confluent's wire format."""

import io
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import fastavro


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        registry, path = self.server, unquote(self.path.partition("?")[0])
        registry.requests.append(path)
        authorization = self.headers["Authorization"]
        if registry.status != 200:
            status, body = registry.status, {"message": "try later"}
        elif authorization != registry.authorization:
            status, body = 401, {"error_code": 401, "message": f"refused {authorization}"}
        elif path in registry.replies and len(registry.requests) > registry.unknown_for:
            status, body = 200, registry.replies[path]
        else:
            status, body = 404, {"error_code": 40403 if path.startswith("/schemas/") else 404}
        self.send_response(status)
        self.send_header("Content-Length", str(len(json.dumps(body))))
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


class Registry(ThreadingHTTPServer):
    def __init__(self, certificate=None):
        """`certificate` is a file that also has its key."""
        super().__init__(("127.0.0.1", 0), Handler)
        self.replies, self.requests, self.status, self.authorization = {}, [], 200, None
        #: How many requests it answers as if it had no schemas.
        self.unknown_for = 0
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' if certificate else ''}://127.0.0.1:{self.server_port}"
        self.flag = f"--schema-registry={self.url}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def register(self, schema, referenced=(), **more):
        """Returns a function that encodes a message. Each of `referenced` needs the one before."""
        named, references = {}, []
        for other in referenced:
            fastavro.parse_schema(other, named)
            reply = {"schema": json.dumps(other), "references": references}
            self.replies[f"/subjects/shared {other['name']}/versions/1"] = reply
            references = [
                {"name": other["name"], "subject": f"shared {other['name']}", "version": 1}
            ]
        number, parsed = len(self.replies) + 1, fastavro.parse_schema(schema, named)
        reply = {"schema": json.dumps(schema), "references": references, **more}
        self.replies[f"/schemas/ids/{number}"] = reply

        def encode(value):
            out = io.BytesIO()
            fastavro.schemaless_writer(out, parsed, value)
            return b"\0" + number.to_bytes(4) + out.getvalue()

        return encode
