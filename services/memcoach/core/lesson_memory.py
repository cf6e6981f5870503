"""What a session remembers in order to learn lessons and hear them. Its users cap each part."""

from msgspec import Struct

from memcoach.core.lesson_book import Seen


class Invocation(Struct, frozen=True, omit_defaults=True):
    """How a command line runs its main program."""

    program: str
    # The assignments, the program and its arguments, in order.
    words: tuple[str, ...]
    operands: tuple[str, ...]
    # The operand that says what the program is to do, as `build` does in `cargo build`.
    subcommand: str = ""
    only_reads: bool = False


class Failure(Struct, frozen=True, omit_defaults=True):
    """A recent failure, for which the agent may yet find another way."""

    step: int
    tool: str
    error: str
    # The lesson on what was missing, if that was the cause.
    lesson: str = ""
    invocation: Invocation | None = None
    # Hashes of the output's words, to tell whether it suggested what is tried next.
    words: str = ""
    # For a tool that is no shell: the form of each argument, and its value if that is one word.
    arguments: dict[str, tuple[str, str]] = {}


class LessonMemory(Struct, omit_defaults=True):
    # The session's own sightings, by lesson.
    seen: dict[str, Seen] = {}
    failures: list[Failure] = []
    # The names of the files and folders that it wrote.
    written: list[str] = []
    # Whether it has changed its surroundings, so that what works for it proves less.
    set_up: bool = False

    opened: bool = False
    # The lessons that a reminder has named, with the reminder's id until it is shown.
    offered: dict[str, str] = {}
    reminders: int = 0
    # The lessons that have had their cue, unless it was withdrawn as they changed.
    cued: list[str] = []
