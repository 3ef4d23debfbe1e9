"""What lakekey raises, and how it warns."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lakekey._report import Report


class LakekeyWarning(UserWarning):
    """What the command would print as a warning."""


class Error(Exception):
    """A failed call, which has changed nothing unless it is an InDoubtError."""

    #: As far as a pipeline got, or the check that failed an assertion.
    report: "Report | None" = None

    def __init__(self, kind: str, message: str, hint: str) -> None:
        super().__init__(kind, message, hint)
        #: As in the JSON of the command, such as "bad_input".
        self.kind = kind
        #: The cause.
        self.message = message
        #: The next step.
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message}\nhint: {self.hint}" if self.hint else self.message


class UsageError(Error, ValueError):
    """The arguments make no sense, or name a column that is not there."""


class NotFoundError(Error):
    """A file, table or version does not exist."""


class ExistsError(Error):
    """The output is already there."""


class ViolationError(Error):
    """Validation failed. The command exits with 1 for this."""


class NotUniqueError(ViolationError, AssertionError):
    """From assert_unique, so that test runners count a failure and not an error."""


class ConflictError(Error):
    """Another writer changed the table in a way that a retry cannot absorb."""


class InDoubtError(Error):
    """A commit may or may not have landed."""


def usage(message: str, hint: str) -> UsageError:
    return UsageError("usage", message, hint)


def from_json(error: dict[str, Any]) -> Error:
    classes: dict[str, type[Error]] = {
        "usage": UsageError,
        "not_found": NotFoundError,
        "exists": ExistsError,
        "violation": ViolationError,
        "conflict": ConflictError,
        "in_doubt": InDoubtError,
    }
    return classes.get(error["kind"], Error)(error["kind"], error["message"], error["hint"])
