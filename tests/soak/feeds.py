"""Sources of JSON messages, and what people do to them between runs."""

import json
import os
import shutil
from dataclasses import dataclass


def line(item):
    """Of a row, or of a bad message. All have one length, so a replaced file can keep its size."""
    if isinstance(item, tuple):
        item = json.dumps(dict(zip(("k", "v", "id"), item, strict=True)) | {"gone": item[1] == 0})
    return f"{item:<79}\n"


class Feed:
    def __init__(self, history):
        self.history = history
        #: Each row and bad message that was ever delivered, as often as it was.
        self.items = []

    def rows(self, start=0, end=None):
        return [item for item in self.items[start:end] if isinstance(item, tuple)]

    def bad_messages(self):
        return [item for item in self.items if isinstance(item, str)]


@dataclass
class File:
    name: str
    items: list
    #: A file with an equal one never changes or goes, as nobody could tell which of the two did.
    has_twin: bool = False


class Folder(Feed):
    def __init__(self, history, name):
        super().__init__(history)
        self.name, self.files = name, []
        self.path.mkdir(parents=True)

    @property
    def path(self):
        return self.history.place("sources") / self.name

    def present(self):
        return [item for file in self.files for item in file.items]

    def new_name(self):
        return f"{self.history.rng.randrange(100):02}-{self.history.tick()}.jsonl"

    def write(self, file, items, mode):
        with (self.path / file.name).open(mode) as out:
            out.writelines(map(line, items))
        self.items += items

    def deliver(self, items, name=None):
        self.files.append(File(name or self.new_name(), list(items)))
        self.write(self.files[-1], items, "x")

    def grow(self, file, items):
        file.items += items
        self.write(file, items, "a")

    def rename(self, file):
        file.name = (self.path / file.name).rename(self.path / self.new_name()).name

    def rotate(self, file, last_items, first_items):
        name = file.name
        self.grow(file, last_items)
        self.rename(file)
        self.deliver(first_items, name)

    def copy(self, file):
        file.has_twin = True
        self.files.append(File(self.new_name(), file.items, has_twin=True))
        shutil.copy2(self.path / file.name, self.path / self.files[-1].name)
        self.items += file.items

    def replace(self, file, items):
        """In place, and with its time as it was."""
        before = (self.path / file.name).stat()
        file.items = list(items)
        self.write(file, items, "w")
        os.utime(self.path / file.name, ns=(before.st_atime_ns, before.st_mtime_ns))

    def delete(self, file):
        self.files.remove(file)
        (self.path / file.name).unlink()

    def move(self, how):
        old, self.name = self.path, f"folder-{self.history.tick()}"
        how(old, self.path)

    def empty(self):
        for file in list(self.files):
            self.delete(file)
        self.items = []


class TopicFeed(Feed):
    def __init__(self, history, topic):
        super().__init__(history)
        self.topic, self.path = topic, topic.url

    def deliver(self, items):
        self.topic.send(map(line, items), self.history.rng.randrange(self.topic.partitions))
        self.items += items
