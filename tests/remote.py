"""A test's own folder in an object store, which the program reaches through a proxy."""

import json
import re
import uuid

import pytest
from path_arguments import with_paths
from pyarrow import fs

from bench.proxy import BUSY, Proxy, Reply


def on(*kinds):
    """As parameters. The tests of a store share a process, so that it is started once."""
    return [pytest.param(kind, marks=pytest.mark.xdist_group(kind)) for kind in kinds]


each_store = pytest.mark.parametrize("kind", on("s3", "azure", "gcs"))


class Remote:
    """`remote / "t"` is a URL. Its methods go straight to the store."""

    def __init__(self, store, prefix=None):
        self.prefix = prefix or uuid.uuid4().hex[:12]
        self.files, self.url = store.files, f"{store.url}/{self.prefix}"
        self.proxy = Proxy(store.port)
        # delta-rs holds Python's lock while it waits, which would stop the proxy.
        self.for_delta_rs = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{store.port}"}

    def __truediv__(self, name):
        return f"{self.url}/{name}"

    def write(self, name, content):
        with self.files.open_output_stream(f"{self.prefix}/{name}", compression=None) as stream:
            stream.write(content.encode() if isinstance(content, str) else content)

    def read(self, name):
        with self.files.open_input_stream(f"{self.prefix}/{name}", compression=None) as stream:
            return stream.read()

    def delete(self, name):
        self.files.delete_file(f"{self.prefix}/{name}")

    def stamps(self):
        """The size and time of each object, by name."""
        everything = fs.FileSelector(self.prefix, allow_not_found=True, recursive=True)
        return {
            info.path.removeprefix(f"{self.prefix}/"): (info.size, info.mtime_ns)
            for info in self.files.get_file_info(everything)
            if info.is_file
        }

    def names(self):
        """Without the cache, which any command may fill."""
        return {name for name in self.stamps() if "_lakekey/" not in name}


class Mirror:
    """Keeps a local folder and a remote one alike, so that a test can use the one and the program
    the other."""

    def __init__(self, folder, remote):
        self.folder, self.remote = folder, remote
        self.contents, self.stamps = {}, {}

    def push(self):
        files = (path for path in self.folder.rglob("*") if path.is_file())
        contents = {str(path.relative_to(self.folder)): path.read_bytes() for path in files}
        for name in self.contents.keys() - contents.keys():
            self.remote.delete(name)
        for name, content in contents.items() - self.contents.items():
            self.remote.write(name, content)
            self.stamps.pop(name, None)
        self.contents = contents

    def pull(self):
        stamps = self.remote.stamps()
        for name in self.contents.keys() - stamps.keys():
            del self.contents[name]
            (self.folder / name).unlink()
        for name, _ in stamps.items() - self.stamps.items():
            if (content := self.remote.read(name)) != self.contents.get(name):
                self.contents[name] = content
                (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
                (self.folder / name).write_bytes(content)
        self.stamps = stamps

    def with_urls(self, args):
        """A command's arguments, with a URL for each path in the folder."""
        return with_paths(args, self.folder, self.remote.__truediv__)


def obey_conditions(remote):
    """Has the proxy refuse a conditional upload as Google does, which its emulator does not."""
    meddle = remote.proxy.meddle

    def obey(request):
        if "upload_id=" in request.path:
            # Google skips bytes that it has already. Its emulator refuses them.
            return BUSY if meddle(request) else None
        if "ifGenerationMatch=0" in request.path:
            key = json.loads(re.search(rb"\{.*\}", request.body)[0])["name"]
            if remote.files.get_file_info(key).is_file:
                return Reply(412)
        return meddle(request)

    remote.proxy.meddle = obey
