"""The shell commands that destroy something or reach outside. Edits and test runs are not here."""

import posixpath
import re

from memcoach.core.calls.commands import Command
from memcoach.core.calls.names import words
from memcoach.core.calls.paths import basename

_ALWAYS = words(
    "dropdb mail mailx mkfs poweroff reboot scp sendmail sftp shred shutdown userdel wipefs"
)
# Programs that work on something remote, where any of these verbs changes it.
_REMOTE_CLIENTS = words(
    "argocd aws az cdk doctl eksctl firebase fly flyctl gcloud gh glab gsutil helm heroku kubectl"
    " netlify oc pulumi s3cmd serverless stripe terraform tofu vercel wrangler"
)
_REMOTE_VERBS = words(
    "apply cancel close comment cp create delete deploy destroy drain edit install merge modify mv"
    " patch publish put rb reboot release remove replace restart rm rollback scale send stop sync"
    " terminate undo uninstall up update upgrade upload"
)
_READING_VERBS = words("describe diff download get list logs ls plan show status view")
# Other programs, with the verbs that matter.
_VERBS = {
    **dict.fromkeys(("cargo", "npm", "pnpm", "poetry", "uv", "yarn"), words("publish unpublish")),
    **dict.fromkeys(("docker", "podman"), words("prune push")),
    **dict.fromkeys(("gradle", "gradlew", "just", "make", "mvn"), words("deploy publish release")),
    "gem": words("push yank"),
    "twine": words("upload"),
    "systemctl": words("disable poweroff reboot stop"),
    "redis-cli": words("del flushall flushdb"),
}
# Git's verbs that lose work when given one of these arguments.
_GIT_LOSES_WORK = {
    "reset": re.compile(r"--hard"),
    "clean": re.compile(r"-\w*f\w*|--force"),
    "branch": re.compile(r"-D"),
    "stash": re.compile(r"clear|drop"),
    "checkout": re.compile(r"\.|-f|--force"),
    "restore": re.compile(r"\."),
}
_REMOVERS = words("rd remove-item rm rmdir")
_RECURSIVE = re.compile(r"(?i)-[a-z]?r[a-z]?|--recursive|-recurse|/s")
# What can be made again, so that deleting it loses nothing.
_DISPOSABLE = re.compile(
    r"(?i)(?:^|[\W_])(?:te?mp|tmpdir|build|dist|target|node_modules|v?env|\w*cache|egg-info|pyc"
    r"|coverage|scratch|repro\w*)(?:$|[\W_])"
)
_DATABASE_CLIENTS = words("clickhouse-client mariadb mongosh mysql psql sqlcmd sqlite3")
_CHANGES_DATA = re.compile(
    r"(?i)\b(?:delete\s+from|insert\s+into|update\s+\S+\s+set|truncate\s+\w"
    r"|(?:drop|alter)\s+(?:table|database|schema|user))|\.(?:drop\w*|delete(?:One|Many))\("
)
_HTTP_CLIENTS = words("curl http https invoke-restmethod invoke-webrequest wget")
_SENDS = re.compile(
    r"(?:-X)?(?i:post|put|patch|delete)|-[dFT]|--(?:data.*|form|json|upload-file|post-.*)"
)
_LOOPBACK = re.compile(r"localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\]")
_REHEARSAL = re.compile(r"--(?:dry-run.*|dryrun|help)|-WhatIf")
_REMOTE_PATH = re.compile(r"[\w.@-]{2,}:")


def is_consequential_command(command: Command, script: str, folder: str) -> bool:
    """`script` is the whole command line, which holds what a database client is fed."""
    program, arguments = command.program.lower().partition(".")[0], command.arguments
    if any(map(_REHEARSAL.fullmatch, arguments)):
        return False
    # An option's value can stand before the verb, as in `kubectl -n prod delete`.
    verbs = [word.lower() for word in command.operands[:4]]
    if program in _ALWAYS or not _VERBS.get(program, frozenset()).isdisjoint(verbs):
        return True
    if program in _REMOTE_CLIENTS:
        return _changes_remote(verbs, arguments)
    if program == "git":
        return _is_consequential_git(arguments)
    if program in _REMOVERS:
        return _removes_much(command, folder)
    if program in _DATABASE_CLIENTS:
        return changes_database(script)
    if program in _HTTP_CLIENTS:
        return any(map(_SENDS.fullmatch, arguments)) and not any(map(_LOOPBACK.search, arguments))
    if program == "rsync":
        return any(word.startswith("--delete") or _REMOTE_PATH.match(word) for word in arguments)
    if program == "find":
        return "-delete" in arguments and not any(map(_DISPOSABLE.search, arguments))
    if program == "dd":
        return any(word.startswith("of=/dev/") and word != "of=/dev/null" for word in arguments)
    if program == "ssh":
        return len(command.operands) > 1 and not any(map(_LOOPBACK.search, arguments))
    return program in ("deploy", "publish", "release")


def folder_after(folder: str, command: Command) -> str:
    return (
        _resolved(folder, "".join(command.operands[:1]) or "~")
        if command.program == "cd"
        else folder
    )


def changes_database(text: str) -> bool:
    return bool(_CHANGES_DATA.search(text))


def _is_consequential_git(arguments: tuple[str, ...]) -> bool:
    pairs = zip(("", *arguments), arguments, strict=False)
    verb = next(
        (word for before, word in pairs if word[:1] != "-" and before not in ("-C", "-c")), ""
    )
    if pattern := _GIT_LOSES_WORK.get(verb):
        return any(map(pattern.fullmatch, arguments))
    return verb in ("push", "filter-branch", "filter-repo")


def _changes_remote(verbs: list[str], arguments: tuple[str, ...]) -> bool:
    """The first known verb decides. Some clients join it to a noun, as in `delete-bucket`."""
    for verb in (word.partition("-")[0] for word in verbs):
        if verb in _READING_VERBS or verb in _REMOTE_VERBS:
            return verb in _REMOTE_VERBS
    return any(map(_SENDS.fullmatch, arguments))


def _resolved(folder: str, path: str) -> str:
    return posixpath.normpath(path if path[:1] in "~$" else posixpath.join(folder, path))


def _removes_much(command: Command, folder: str) -> bool:
    """Removing a file or two by name is tidying up. A whole folder, or all in one, is not."""
    recursive = any(map(_RECURSIVE.fullmatch, command.arguments))
    return any(
        (recursive or basename(path) == "*") and not _DISPOSABLE.search(_resolved(folder, path))
        for path in command.operands
        if len(path) != 2 or path[0] != "/"  # `/s` and `/q` are cmd.exe's options.
    )
