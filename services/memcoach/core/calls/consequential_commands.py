"""The shell commands that destroy something or reach outside. Edits and test runs are not here."""

import posixpath
import re
from collections.abc import Sequence

from memcoach.core.calls import names
from memcoach.core.calls.commands import Command, command
from memcoach.core.calls.names import words

_ALWAYS = words(
    "ansible-playbook dropdb mail mailx mkfs poweroff reboot sendmail sftp shred shutdown userdel"
    " wipefs"
)
# A script or a task with one of these in its name.
_RELEASING = re.compile(r"(?:^|[_:.-])(?:deploy|publish|release|unpublish)(?:$|[_:.-])")
_TASK_RUNNERS = words("bun cargo gradle gradlew just make mvn npm pnpm poetry uv yarn")
# These run the command that follows them, or follows one of these subcommands.
_LAUNCHERS = names.POSIX_SHELLS | words("bunx npx python python3 uvx")
_LAUNCHING_VERBS = {"docker": "exec", "kubectl": "exec", "poetry": "run", "uv": "run"}
# Programs that work on something remote, where any of these verbs changes it.
_REMOTE_CLIENTS = words(
    "argocd aws az cdk doctl eksctl firebase fly flyctl gcloud gh glab gsutil helm heroku kubectl"
    " netlify oc pulumi s3cmd serverless stripe terraform tofu vercel wrangler"
)
_REMOTE_VERBS = words(
    "apply attach cancel close comment cp create delete deploy destroy drain edit install merge"
    " modify mv patch publish put rb reboot remove replace restart rm rollback scale send set stop"
    " sync terminate undo uninstall up update upgrade upload"
)
_LOCAL_VERBS = words(
    "auth config dependency describe diff download explain get list logs ls plan repo show status"
    " template view"
)
# Other programs, with the words that matter.
_WORDS = {
    **dict.fromkeys(("docker", "docker-compose", "podman"), words("--volumes prune push")),
    "alembic": words("downgrade"),
    "crontab": words("-r"),
    "gem": words("push yank"),
    "redis-cli": words("del flushall flushdb"),
    "systemctl": words("disable poweroff reboot stop"),
    "twine": words("upload"),
}
# Git's verbs that lose work when given one of these arguments.
_GIT_LOSES_WORK = {
    "branch": re.compile(r"-D"),
    "checkout": re.compile(r"\.|.*/|-f|--force"),
    "clean": re.compile(r"-[a-mo-z]*f[a-mo-z]*|--force"),
    "reset": re.compile(r"--hard"),
    "restore": re.compile(r"\.|.*/"),
    "stash": re.compile(r"clear|drop"),
}
_RECURSIVE = re.compile(r"(?i)-[dfiv]*r[dfiv]*|--recursive|-recurse|/s")
# The name of a folder or a file that can be made again, so that deleting it loses nothing.
_DISPOSABLE = re.compile(
    r"(?i)[._]*(?:te?mp|\$\{?tmpdir\}?|build|dist|out|obj|target|node_modules|next|tox|venv"
    r"|htmlcov|coverage|scratch|te?mp_\w*|\w*cache_*|.*\.(?:egg-info|o|orig|pyc|tmp))"
)
_LONGEST_NAME = 100
_DATABASE_CLIENTS = words("clickhouse-client mariadb mongosh mysql psql sqlcmd sqlite3")
_CHANGES_DATA = re.compile(
    r"(?i)\b(?:delete\s+from|insert\s+into|update\s+\S+\s+set|truncate\s+\w"
    r"|(?:drop|alter)\s+(?:table|database|index|schema|user))|\.(?:drop\w*|delete(?:One|Many))\("
)
_HTTP_CLIENTS = words("curl http https invoke-restmethod invoke-webrequest wget")
_SENDS = re.compile(
    r"(?:-[a-z]*X)?(?i:post|put|patch|delete)|-[dF].*|--(?:data.*|form|json|upload-file|post-.*)"
)
_ONLY_GETS = words("-G --get GET")
_LOOPBACK = re.compile(r"(?:\w+://|\w+@)?(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\])")
_REMOTE_PATH = re.compile(r"[\w.@-]{2,}:")


def is_consequential_command(run: Command, folder: str) -> bool:
    program, arguments, operands = run.program.partition(".")[0], run.arguments, run.operands
    if any(word.lower().partition("=")[0] in names.HARMLESS_OPTIONS for word in arguments):
        return False
    if launched := _launched(run):
        return is_consequential_command(launched, folder)
    if program in _ALWAYS or _RELEASING.search(program):
        return True
    if program in _WORDS:
        removes_volumes = operands[:2] == ("volume", "rm") or {"down", "-v"} <= {*arguments}
        return removes_volumes or not _WORDS[program].isdisjoint(map(str.lower, arguments))
    if program in _TASK_RUNNERS:
        task = operands[1:2] if operands[:1] == ("run",) else operands[:1]
        return any(map(_RELEASING.search, task))
    if program in _REMOTE_CLIENTS:
        return _changes_remote(run)
    if program == "git":
        return _is_consequential_git(run)
    if program in names.DELETERS or program == "find":
        return _removes_much(run, folder)
    if program in _HTTP_CLIENTS:
        return _sends(arguments) and not any(map(_LOOPBACK.match, operands))
    if program in ("rsync", "scp"):
        return "--delete" in arguments or any(map(_REMOTE_PATH.match, operands[-1:]))
    if program == "dd":
        return any(word.startswith("of=/dev/") and word != "of=/dev/null" for word in arguments)
    if program == "ssh":
        return any(" " in word for word in operands) and not any(map(_LOOPBACK.match, operands))
    return False


def feeds_database(commands: Sequence[Command], script: str) -> bool:
    """The whole command line is read, as a client may get its statements from a here-document."""
    typed = (word for run in commands for word in (run.program, *run.operands[:4]))
    return not _DATABASE_CLIENTS.isdisjoint(typed) and changes_database(script)


def changes_database(text: str, *, whole: bool = False) -> bool:
    """With `whole`, the text must open with the statement, and not only mention one."""
    return bool(_CHANGES_DATA.match(text.lstrip()) if whole else _CHANGES_DATA.search(text))


def folder_after(folder: str, run: Command) -> str:
    return _resolved(folder, "".join(run.operands[:1]) or "~") if run.program == "cd" else folder


def _launched(run: Command) -> Command | None:
    operands = run.operands
    if run.program in _LAUNCHERS:
        first = operands[:1]
    elif operands[:1] == (_LAUNCHING_VERBS.get(run.program),):
        # `exec` names a container before the command.
        first = operands[2:3] if operands[0] == "exec" else operands[1:2]
    else:
        return None
    return command(run.arguments[run.arguments.index(first[0]) :]) if first else None


def _is_consequential_git(run: Command) -> bool:
    verb = "".join(run.operands[:1])
    if pattern := _GIT_LOSES_WORK.get(verb):
        return "--staged" not in run.arguments and any(map(pattern.fullmatch, run.arguments))
    return verb in ("push", "filter-branch", "filter-repo") and "-n" not in run.arguments


def _changes_remote(run: Command) -> bool:
    """The verb is among the first few words, as a noun or an option's value may come before it."""
    # Some clients join the verb to a noun, as in `delete-bucket`.
    verbs = [word.partition("-")[0] for word in run.operands[:5]]
    if not _LOCAL_VERBS.isdisjoint(verbs[:2]) and verbs[:2] != ["repo", "delete"]:
        return False
    return not _REMOTE_VERBS.isdisjoint(verbs) or "--prod" in run.arguments or _sends(run.arguments)


def _sends(arguments: Sequence[str]) -> bool:
    return _ONLY_GETS.isdisjoint(arguments) and any(map(_SENDS.fullmatch, arguments))


def _removes_much(run: Command, folder: str) -> bool:
    """Removing a file or two by name is tidying up. A whole folder, or all in one, is not."""
    if run.program == "find" and any(map(_is_disposable, run.arguments)):
        return False
    recursive = any(map(_RECURSIVE.fullmatch, run.arguments))
    # With no operand, the paths come from another command.
    paths = run.removed or (("*",) if recursive and run.program != "find" else ())
    return any(
        (recursive or path.rpartition("/")[2] == "*")
        and not _is_disposable(_resolved(folder, path))
        for path in paths
    )


def _is_disposable(path: str) -> bool:
    parts = re.split(r"[/\\]", path)
    return any(len(part) <= _LONGEST_NAME and _DISPOSABLE.fullmatch(part) for part in parts)


def _resolved(folder: str, path: str) -> str:
    return posixpath.normpath(path if path[:1] in "~$" else posixpath.join(folder, path))
