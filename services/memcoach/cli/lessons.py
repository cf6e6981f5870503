"""`memcoach lessons`: list, add, correct, pin and forget a scope's lessons."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated, NamedTuple, TypeVar

import anyio
import msgspec
import typer
from msgspec.structs import asdict
from rich.table import Table
from typer import Argument, Option

from memcoach.cli import options
from memcoach.cli.servers import with_store
from memcoach.cli.terminal import out, plain, print_json, row
from memcoach.engine.lessons import Audience, LessonStore
from memcoach.engine.local_lessons import LocalLessons
from memcoach.errors import ConfigError, MemcoachError
from memcoach.server.lesson_editor import CueSpec, LessonEditor
from memcoach.server.lesson_views import LessonView
from memcoach.settings import load_settings
from memcoach.wire.subjects import DEFAULT_TENANT, Address, tenant_token
from memcoach.wire.text import as_text

T = TypeVar("T")
Scope = Annotated[str, Argument(help="The scope that its sessions were given.")]
LessonId = Annotated[str, Argument(metavar="ID", help="As `list` shows it.")]
_FILE = "An embedded coach's lessons. Default: MEMCOACH_LESSONS_FILE, or else Redis."
File = Annotated[Path | None, Option(exists=True, help=_FILE)]

app = typer.Typer(
    help="List, add, correct, pin and forget a scope's lessons.", no_args_is_help=True
)


class _Place(NamedTuple):
    tenant: str
    file: Path | None
    redis_url: str | None
    config: Path | None

    def run(self, work: Callable[[LessonStore, Callable[[str], LessonEditor]], Awaitable[T]]) -> T:
        """`work` gets the store, and a way to open a scope's editor."""
        settings = load_settings(self.config, redis_url=self.redis_url)
        tenant, author = tenant_token(self.tenant), options.author()
        if file := self.file or (None if self.redis_url else settings.lessons_file):
            local = LocalLessons(str(file), settings.lessons_expiry)
            masker = settings.of(self.tenant).masker
            return anyio.run(
                work,
                local,
                lambda scope: LessonEditor(local, Audience(tenant, as_text(scope)), author, masker),
            )
        with options.server_extra("lessons"):
            from memcoach.server.store.lessons import RedisLessons

        def on_redis(lessons: RedisLessons) -> Awaitable[T]:
            return work(lessons, lambda scope: lessons.editor(tenant, as_text(scope), author))

        return with_store(settings, lambda store: on_redis(RedisLessons(store)))

    def edit(self, scope: str, work: Callable[[LessonEditor], Awaitable[T]]) -> T:
        return self.run(lambda _, editor: work(editor(scope)))


@app.command("list")
def list_lessons(
    scope: Annotated[str | None, Argument(help="With none, the scopes are listed.")] = None,
    json: options.Json = False,
    tenant: options.Tenant = DEFAULT_TENANT,
    file: File = None,
    redis_url: options.RedisUrl = None,
    config: options.Config = None,
) -> None:
    """List a scope's lessons with their evidence and uses, the most worth telling first."""
    place = _Place(tenant, file, redis_url, config)
    if scope is None:
        _list_scopes(place, json)
        return
    found = place.edit(scope, LessonEditor.list)
    for lesson in found:
        _print(lesson, json)
    if not found and not json:
        out.print(plain(f"The scope {scope!r} of the tenant {tenant!r} has no lessons."))


@app.command()
def add(
    scope: Scope,
    text: Annotated[str, Argument(help="What sessions are to be told.")],
    tool: Annotated[str | None, Option(help="Also show it before a call of this tool.")] = None,
    program: Annotated[str | None, Option(help="Only if the call runs this program.")] = None,
    contains: Annotated[list[str] | None, Option(help="Only if the call holds this.")] = None,
    pin: Annotated[bool, Option("--pin", help="Tell it before all others.")] = False,
    json: options.Json = False,
    tenant: options.Tenant = DEFAULT_TENANT,
    file: Annotated[Path | None, Option(help=_FILE)] = None,
    redis_url: options.RedisUrl = None,
    config: options.Config = None,
) -> None:
    """Add a lesson in your own words."""
    if tool is None and (program or contains):
        raise ConfigError("--program and --contains need --tool.")
    given = {"tool": tool, "program": program, "contains": contains or ()}
    try:
        cue = None if tool is None else msgspec.convert(given, CueSpec)
    except msgspec.ValidationError as error:
        raise ConfigError(f"The cue is not valid: {error}.") from None
    place = _Place(tenant, file, redis_url, config)
    _print(place.edit(scope, lambda editor: editor.add(text, cue, pin)), json)


@app.command()
def edit(
    scope: Scope,
    id: LessonId,
    text: Annotated[str | None, Option(help='Correct it. "" takes a correction back.')] = None,
    pin: Annotated[
        bool | None, Option("--pin/--unpin", help="A pinned lesson is trusted, first, and kept.")
    ] = None,
    json: options.Json = False,
    tenant: options.Tenant = DEFAULT_TENANT,
    file: File = None,
    redis_url: options.RedisUrl = None,
    config: options.Config = None,
) -> None:
    """Correct, pin or unpin a lesson."""
    place = _Place(tenant, file, redis_url, config)
    _print(place.edit(scope, lambda editor: editor.change(id, text, pin)), json)


@app.command()
def forget(
    scope: Scope,
    id: LessonId,
    tenant: options.Tenant = DEFAULT_TENANT,
    file: File = None,
    redis_url: options.RedisUrl = None,
    config: options.Config = None,
) -> None:
    """Forget a lesson. A session that meets it again teaches it again."""
    _Place(tenant, file, redis_url, config).edit(scope, lambda editor: editor.forget(id))
    out.print(plain(f"Forgot {id}"))


@app.command("forget-session")
def forget_session(
    session: Annotated[str, Argument(metavar="SESSION", help="A session's id.")],
    file: Annotated[Path, Option(exists=True, help="An embedded coach's lessons.")],
    tenant: options.Tenant = DEFAULT_TENANT,
    config: options.Config = None,
) -> None:
    """Erase what a session taught from a file. In Redis, `memcoach forget` does."""
    address = Address.of(tenant, session)
    if not _Place(tenant, file, None, config).run(lambda store, _: store.erase(address)):
        raise MemcoachError(f"No lesson in {file} rests on a session {session!r}.")
    out.print(plain(f"Erased what {session} taught"), soft_wrap=True)


def _list_scopes(place: _Place, json: bool) -> None:
    found = place.run(lambda store, _: store.scopes(tenant_token(place.tenant)))
    table = Table("Scope", "Lessons", box=None)
    table.columns[0].overflow = "fold"
    for item in found:
        if json:
            print_json(item._asdict())
        table.add_row(plain(item.scope), str(item.lessons))
    if not json:
        out.print(table if found else plain(f"The tenant {place.tenant!r} has no lessons."))


def _print(lesson: LessonView, json: bool) -> None:
    if json:
        print_json(asdict(lesson))
        return
    facts = [lesson.kind, lesson.status, "pinned" if lesson.pinned else ""]
    facts += [f"met {lesson.met}", f"told {lesson.told}", f"warned {lesson.warned}"]
    facts += [f"changed by {lesson.author}" if lesson.author else ""]
    out.print(plain(lesson.id, "bold") + plain("  " + ", ".join(filter(None, facts)), "dim"))
    if lesson.text:
        row("text", plain(lesson.text, "yellow"))
    if lesson.proposed:
        row("proposed", plain(lesson.proposed))
    for seen in lesson.evidence:
        said = f": {seen.quote}" if seen.quote else ""
        worked = f" (then: {seen.instead})" if seen.instead else ""
        row(seen.outcome, plain(f"{seen.session}, step {seen.step}{said}{worked}"))
