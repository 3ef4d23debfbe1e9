"""What all jobs share: running until they succeed, and the events that befall their targets."""

import re
import shlex

from playing import Effect


class Job:
    """A command that is run again and again, and keeps its progress in or beside `target`."""

    def __init__(self, history, target):
        self.history, self.rng, self.target = history, history.rng, target
        #: The event for which the next run may stop with exit 2.
        self.doubt = None

    def command(self):
        raise NotImplementedError

    def effects(self):
        raise NotImplementedError

    def follow_way_on(self, hint):
        raise NotImplementedError

    def after_step(self, ending):
        """For a job to bring its model up to date."""

    def run(self, *flags):
        """One step, and the way on if that is refused. Returns whether it succeeded."""
        ending = self.history.step([*self.command(), *flags], self.effects(), self.doubt)
        self.after_step(ending)
        if ending.status == 0:
            self.doubt = None
        elif ending.is_refusal:
            self.follow_way_on(ending.error["hint"])
        return ending.status == 0

    def settle(self, *flags):
        for _ in range(60):
            if self.run(*flags):
                return
        raise AssertionError("it never succeeds")

    def follow_restore_hint(self, hint, rows):
        """Runs the `table restore` that a hint gives, if it gives one, which must leave `rows`.
        It is forced, since the commits that it discards are another writer's."""
        if command := re.search(r"lakekey (table restore \S+ --version \d+)", hint):
            self.history.note("way on: table restore")
            effect = Effect(self.target, lambda _: rows)
            self.history.step([*shlex.split(command[1]), "--force"], [effect], calm=True)
            self.target.tell_readers("source restored")
        return bool(command)


def compact(history, table):
    if table.version() is not None:
        history.step(["table", "compact", table.path], [Effect(table)])


def vacuum(history, table):
    """With no retention it would take the files of a rival's write, so it is never paused."""
    if table.version() is not None:
        calm = history.rng.random() < 0.5
        flags = ["--retain-hours=0", "--force"] if calm else []
        history.step(["table", "vacuum", table.path, "--apply", *flags], [Effect(table)], calm=calm)
        if calm:
            table.tell_readers("source vacuumed")
