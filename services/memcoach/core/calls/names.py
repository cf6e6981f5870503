"""Lists of the names that programs, tools and arguments go by. Nearly all are in lower case."""


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Programs.

POSIX_SHELLS = words("bash dash ksh sh zsh")
WINDOWS_SHELLS = words("cmd powershell pwsh")
BUILTINS = words(". cd eval exec exit export kill popd pushd read return set source wait")
READERS = words(
    ": [ [[ awk basename cat cd clear cmp column command cut date df diff dirname du echo egrep"
    " false fd fgrep file find free grep head hexdump hostname id jq less ls lsof md5sum more"
    " netstat nl od pgrep printenv printf ps pwd readlink realpath rg sed sha256sum sort ss stat"
    " strings tail test tr tree true type uname uniq wc whereis which whoami xxd"
    " dir findstr gc gci select set-location sls where write-host write-output out-string out-null"
)
READING_CMDLET_VERBS = words("compare convertfrom convertto format get measure resolve select")
READING_CMDLET_VERBS |= words("sort split test where")
FILE_READERS = words(
    ". awk base64 cat cp gc get-content head jq less more nl sed source strings tail type xxd"
)
SEARCHERS = words("ack ag egrep fgrep findstr grep rg select-string sls")
WAITERS = words("sleep start-sleep wait watch")
MONITORS = words("curl docker gh jobs kubectl nvidia-smi pgrep ping ps squeue systemctl tail wget")
DELETERS = words("del erase rd remove-item ri rm rmdir shred unlink")
MOVERS = words("move move-item mv ren rename rename-item")
# These write their last operand, their first, or every one.
COPIERS = words("copy copy-item cp install ln rsync xcopy")
WRITERS_OF_FIRST = words("add-content clear-content ed new-item out-file patch set-content")
WRITERS_OF_ALL = words("tee touch truncate")
EDITORS = words("add-content chmod chown ed patch perl sed")
OTHER_WRITERS = EDITORS | words("dd md mkdir")
# These write without putting new text into a file.
HOUSEKEEPERS = DELETERS | MOVERS | COPIERS | words("chmod chown mkdir touch")
# These run the command that follows their options.
WRAPPERS = words("builtin command doas env exec ionice nice nohup stdbuf sudo time timeout xargs")
# These run the command that follows them, in a project's own environment.
LAUNCHERS = frozenset({
    ("bundle", "exec"), ("bunx",), ("npx",), ("pipenv", "run"), ("pnpm", "exec"), ("poetry", "run"),
    ("python", "-m"), ("python3", "-m"), ("uv", "run"), ("uvx",),
})  # fmt: skip
# Their first operand says what they do.
WITH_SUBCOMMANDS = words(
    "apk apt apt-get brew cargo conda dnf docker gem git go helm kubectl npm pip pip3 pnpm poetry"
    " systemctl terraform uv yarn yum"
)
READING_SUBCOMMANDS = words(
    "blame describe diff freeze get grep info list log logs ls-files ps rev-parse show status"
)
WRITING_SUBCOMMANDS = words(
    "add apply checkout cherry-pick clean clone commit create delete destroy install merge mv pull"
    " push rebase remove reset restore revert rm stash switch uninstall upgrade"
)
# A user who writes one of these means the program, even with no backticks around it.
WELL_KNOWN = (WITH_SUBCOMMANDS - {"go"}) | words(
    "aws bun chmod curl gcloud gh npx podman psql rm rsync scp ssh sudo wget"
)
# The options that take the next word as their value, and may come before a subcommand or a file.
OPTIONS_WITH_VALUE = {
    "docker": words("--config --context --host -h"),
    "doas": words("-u"),
    "env": words("--chdir --unset -c -u"),
    "git": words("--git-dir --message --work-tree -c -m"),
    "helm": words("--kube-context --namespace -n"),
    "ionice": words("-c -n"),
    "kubectl": words("--context --kubeconfig --namespace -n"),
    "nice": words("-n"),
    "npm": words("--prefix --workspace -w"),
    "perl": words("-e -pe"),
    "pnpm": words("--dir --filter -c"),
    "sed": words("--expression -e -f"),
    "sudo": words("--group --user -g -u"),
    "timeout": words("--kill-after --signal -k -s"),
    "truncate": words("--size -s"),
    "xargs": words("-d -i -l -n -p"),
}
CMDLET_OPTIONS_WITH_VALUE = words("-encoding -erroraction -exclude -filter -itemtype -value")
INTERPRETERS = POSIX_SHELLS | words(". node perl pwsh python python3 ruby source")
# With one of these, a command only tells what it would do.
HARMLESS_OPTIONS = words("--dry-run --help --version -whatif")
SQL_VERBS = words("alter delete drop grant insert truncate update")
# Other ways to write the same program, or the same option of it.
SAME_PROGRAM = {"pip3": "pip"}
SAME_OPTION = {"--force": "-f", "--recursive": "-r", "-R": "-r"}

# Words in the names of tools.

SHELL_WORDS = words("bash cmd command exec sh shell terminal zsh")
# Such a tool is a shell only if it also has one of `COMMAND_ARGUMENTS`.
RUNNER_WORDS = words("console execute powershell pwsh run")
# Such a tool takes the id of a shell that is already running, and no command.
JOB_WORDS = words("kill output")
READ_VERBS = words(
    "cat check count describe fetch find get glob grep inspect list lookup ls read retrieve search"
    " show view"
)
WRITE_VERBS = words(
    "add append apply approve cancel charge close commit create delete deploy disable drop edit"
    " enable insert install merge modify move overwrite patch pay post publish push put refund"
    " remove rename replace reset restart save send set submit update upload write"
)
WAIT_VERBS = words("poll sleep wait watch")
DELETE_VERBS = words("delete move remove rename")
CREATE_VERBS = words(
    "add book charge create insert issue new pay place post refund register schedule send submit"
)
SEARCH_VERBS = words("find glob grep lookup query retrieve search")
STATUS_WORDS = words("health job progress state status")
TEST_WORDS = words("jest mocha phpunit pytest rspec test tests tox unittest vitest")
BUILD_WORDS = words("build compile msbuild tsc")
OUTWARD_VERBS = words("commit deploy install merge migrate publish push upload")
# The same call moves further on each time.
PAGING_WORDS = words(
    "advance arrowdown arrowup back click continue down forward key more next pagedown pageup press"
    " prev previous scroll step swipe up east north south west left right"
)

# Words in the names of arguments.

COMMAND_ARGUMENTS = ("command", "cmd", "command_line", "commandLine", "CommandLine")
PATH_WORDS = words("destination dir directory file filename filepath files folder path paths")
WORKING_FOLDERS = words("cwd workdir working_directory")
QUERY_WORDS = words("keyword keywords pattern q query question regex search term terms text")
WAIT_WORDS = words("block delay duration seconds sleep timeout wait yield")
# These say why a call is made, and do not change what it does.
REASON_WORDS = words(
    "explanation intent justification purpose rationale reason reasoning thinking thought why"
)
# These do the same in a call that only reads. In a write they may be what is written.
LABEL_WORDS = words("comment context description goal label note notes summary title")

# Files of a kind, as patterns of paths.

TEST_FILES = (
    "test", "tests", "__tests__", "spec", "test_*.*", "*_test.*", "*.test.*", "*.spec.*",
    "*_spec.*", "*.tests",
)  # fmt: skip
LOCKFILES = ("*.lock", "*-lock.json", "*-lock.yaml", "*.lockb", "go.sum")
MIGRATIONS = ("migrations", "migrate")
SNAPSHOTS = ("__snapshots__", "snapshots", "*.snap")
FILE_TYPES = {
    "css": ("*.css",),
    "csv": ("*.csv",),
    "html": ("*.html",),
    "json": ("*.json",),
    "markdown": ("*.md",),
    "proto": ("*.proto",),
    "python": ("*.py",),
    "sql": ("*.sql",),
    "terraform": ("*.tf",),
    "toml": ("*.toml",),
    "xml": ("*.xml",),
    "yaml": ("*.yaml", "*.yml"),
}
# In "the home folder", the word is not the folder's name.
UNNAMED_FOLDERS = words(
    "current home parent project repo repository root same that this user working workspace"
)
# A user who writes one of these means the file or the folder.
WELL_KNOWN_PATHS = words(
    "backups changelog dist dockerfile docs fixtures gemfile license logs makefile readme vendor"
)
