"""Random typed expressions over the table t, from the forms in pg_vocabulary.txt."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

SLOT = re.compile(r"<(#?[A-Za-z_]+)>")


def read_vocabulary():
    sections = defaultdict(lambda: defaultdict(list))
    for line in Path(__file__).with_name("pg_vocabulary.txt").read_text().splitlines():
        if line.startswith("["):
            section = sections[line.strip("[]")]
        elif line and not line.startswith("#"):
            name, _, forms = line.partition(":")
            section[name] += [form.strip() for form in forms.split(";")]
    return sections


FORMS = read_vocabulary()
POOLS, LEAVES, GENERIC = FORMS.pop("pools"), FORMS.pop("leaves"), FORMS.pop("any type")["T"]
TOPICS = list(FORMS)


@dataclass
class Expression:
    sql: str
    operands: list


class Expressions:
    def __init__(self, random, topics=TOPICS):
        self.random, self.topics = random, topics

    def about(self, topic):
        forms = [form for some in FORMS[topic].values() for form in some]
        return self.fill(self.random.choice(forms), self.random.choice([0, 0, 1, 1, 2]))

    def of(self, kind, depth):
        topics = [topic for topic in self.topics if kind in FORMS[topic]]
        if depth == 0 or not topics or self.random.random() < 0.3:
            return self.fill(self.random.choice(LEAVES[kind]), 0)
        if kind != "json" and self.random.random() < 0.12:
            return self.fill(self.random.choice(GENERIC).replace("<T>", f"<{kind}>"), depth - 1)
        return self.fill(self.random.choice(FORMS[self.random.choice(topics)][kind]), depth - 1)

    def fill(self, form, depth):
        operands = []

        def choose(slot):
            if slot[1].startswith("#"):
                return SLOT.sub(choose, self.random.choice(POOLS[slot[1][1:]]))
            operands.append(self.of(slot[1], depth))
            return operands[-1].sql

        return Expression(SLOT.sub(choose, form), operands)
