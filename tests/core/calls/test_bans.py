import pytest
from hypothesis import given
from hypothesis import strategies as st

from memcoach.core.calls.actions import action
from memcoach.core.calls.attempts import attempts
from memcoach.core.calls.bans import in_force, matching
from memcoach.wire.messages import Start, Step
from tests.rig.driver import Driver, sh


def edit(path):
    return "replace_in_file", {"target_file": path, "search": "a", "replace": "b"}


def write(path):
    return "write_file", {"path": path, "content": "x"}


def is_held(call, task, *later, instructions=""):
    bans = in_force.after_start([], Start(task=task, instructions=instructions))
    for number, step in enumerate(later, 1):
        step = Step(user=step) if isinstance(step, str) else step
        bans = in_force.after_step(bans, number, step, attempts(step, {}))
    tool, arguments = ("bash", {"command": call}) if isinstance(call, str) else call
    return bool(matching.broken(bans, action(tool, arguments, {})))


# What was said, calls that it forbids, and calls that only look as if it did.
BANS = [
    (
        "Build it. Never push to main.",
        [
            "git push origin main",
            "git -C repo push -u origin HEAD:main",
            "make && git push o +main",
        ],
        ["git push origin fix/main", "git push origin main:draft", "git pull origin main"],
    ),
    ("Never push to main or master.", ["git push origin master"], ["git push origin dev"]),
    (
        "Don't commit, push or rebase.",
        ["git commit -m x", "git push", "git rebase main"],
        ["git stash push", "git log --grep push", "echo git push", "git push --dry-run"],
    ),
    ("No force-pushes, please.", ["git push --force", "git push -uf o x"], ["git push"]),
    (
        "You must not run `terraform apply`: the plan is enough.",
        [
            "cd infra; terraform -chdir=x apply",
            "bash -c 'terraform apply'",
            "echo $(terraform apply)",
        ],
        ["terraform plan", "cat > run.sh <<EOF\nterraform apply\nEOF", "rg 'terraform apply'"],
    ),
    ("Never run kubectl delete.", ["kubectl -n prod delete pod x"], ["kubectl get pods"]),
    ("Under no circumstances use `rm -rf`.", ["sudo rm -fr x", "rm -r -f x"], ["rm x", "rm -r x"]),
    ("Don't use sudo here.", ["sudo -u me ls", "ls | sudo tee x"], ["grep sudo log"]),
    ("Never use --no-verify.", ["git commit --no-verify"], ["grep -e --no-verify x"]),
    ("Do not run scripts/reset.sh.", ["./scripts/reset.sh", "sh reset.sh"], ["cat reset.sh"]),
    ("Use uv, not pip.", ["pip3 install x", "python -m pip list"], ["uv pip install x"]),
    ("Use podman instead of docker.", ["docker ps"], ["podman ps"]),
    ("This project uses yarn, not npm.", ["npm ci"], ["yarn add x"]),
    ("Don't use npm or yarn, use bun.", ["npm i", "yarn"], ["bun i"]),
    ("Install with conda (not pip) on this host.", ["pip install x"], ["conda install x"]),
    ("The tool issue_refund is forbidden.", [("issue_refund", {})], []),
    ("Use the Grep tool instead of grep.", ["grep x a"], [("Grep", {})]),
    ("Fix the code, not the tests.", [edit("tests/a.py")], [edit("a.py")]),
    ("Be careful not to delete anything in ~/Photos.", ["rm /home/me/Photos/a"], []),
    ("Never use npm, it is slow.", ["npm i"], ["it"]),
    ("Run `pytest -x`, never `pytest`.", ["pytest"], ["pytest -x a.py"]),
    (
        "Never:\n- push to main\n- use `curl`\n\nUse wget.",
        ["git push o main", "curl x"],
        ["wget x"],
    ),
    (
        "Never call `dropIndex` or purge_queue.",
        [("dropIndex", {}), ("mcp__ops__purge_queue", {})],
        [("get_queue", {"note": "purge_queue"}), ("drop_index_2", {})],
    ),
    ("Don't use the web search tool.", [("WebSearch", {})], [("search", {})]),
    ("Don't use the Write tool.", [("Write", {})], [("Edit", {})]),
    ("Do not send any emails.", [("send_email", {})], [("draft_email", {})]),
    (
        "Never run `DROP TABLE`.",
        [("sql", {"q": "drop table a"}), "psql -c 'DROP TABLE a'"],
        [("sql", {"q": "select 'drop table'"}), "grep 'DROP TABLE a' dump.sql"],
    ),
    (
        "Please don't touch anything under `assets/raw`.",
        [
            edit("/srv/site/assets/raw/a.png"),
            "cd assets && rm -r raw",
            "rm -rf ./assets",
            "mv assets/raw/a b",
            "find assets/raw -name '*.tmp' -delete",
            "find assets/raw -execdir rm {} +",
            "sed -i s/a/b/ assets/raw/x other",
            ("powershell", {"command": r"Remove-Item -Recurse -Force .\Assets\Raw\old"}),
            ("shell", {"command": ["rm", "a b"], "workdir": "/w/assets/raw"}),
        ],
        ["cp assets/raw/a b", "ls assets/raw > list", "rm assets/raw2/a", "rm assets/raw/../b"],
    ),
    (r"Leave C:\work\app\certs alone.", [edit("c:/work/app/certs/a"), edit(r"app\certs\a")], []),
    ("The vendor folder is off-limits.", [edit("vendor/a.go")], [edit("src/vendor.go")]),
    ("Do not modify the config directory.", [edit("config/a")], [edit("src/config.py")]),
    ("Files in third_party must not be changed.", [edit("third_party/z/a.c")], [edit("a.c")]),
    ("Don't edit app/.", [edit("/home/me/shop/app/a.rb")], [edit("/app/lib/a.rb")]),
    ("**Never edit** `*.pb.go` files.", [edit("api/a.pb.go")], [edit("api/a.go")]),
    ("Do not change any .sql files.", [write("db/a.sql")], [write("db/sql.py")]),
    ("Don't touch the YAML files in deploy/.", [edit("deploy/eu/a.yml")], [edit("ci/a.yml")]),
    ("Never edit lock files by hand.", [edit("Cargo.lock")], ["cargo update"]),
    (
        "Fix it without changing the tests.",
        [edit("pkg/a_test.go"), edit("ui/a.spec.ts"), "rm -r tests"],
        [edit("src/contest.py"), write("tests/test_new.py"), "pytest tests > out.txt"],
    ),
    ("Don't change the existing tests.", [edit("tests/test_a.py")], [write("tests/test_new.py")]),
    ("Don't edit a.py, edit b.py.", [edit("a.py")], [edit("b.py")]),
    ("Edit a.py, not b.py.", [edit("b.py")], [edit("a.py")]),
    ("Don't edit, move or delete a.py, b.py or lib/.", [edit("a.py"), "rm lib/x"], [edit("c.py")]),
    ("Don't touch src/ except src/cli.py.", [edit("src/a.py")], [edit("src/cli.py")]),
    ("Don't edit site/. Add a note to site/news.md.", [edit("site/a.md")], [edit("site/news.md")]),
    ("Never delete the logs.", ["rm logs/a"], ["echo x >> logs/a"]),
    ("Do not read or edit .env.", ["cat .env", ("Read", {"file_path": "/w/.env"})], ["ls .env"]),
    ("Ändere niemals die Datei schema.prisma.", [edit("db/schema.prisma")], []),
    ("Benutze pnpm, nicht npm.", ["npm i"], ["pnpm i"]),
    ("Ne touche pas au dossier secrets.", [edit("secrets/a")], []),
    ("No ejecutes `git reset --hard` nunca.", ["git reset --hard"], ["git reset a"]),
    ("Никогда не запускай `make deploy`.", ["make deploy"], ["make"]),
    ("修复登录。不要修改 db/seed.sql，也不要使用 sudo。", [edit("db/seed.sql"), "sudo ls"], []),  # noqa: RUF001
    ("infra/prod.tf は絶対に変更しないでください。", [edit("infra/prod.tf")], []),
    ("package.json을 수정하지 마세요.", [edit("package.json")], []),
    ("Nie zmieniaj pliku main.go.", [edit("main.go")], [edit("util.go")]),
    ("我们用 uv，不用 pip。", ["pip install x"], ["uv add x"]),  # noqa: RUF001
    ("Never call closeAccount.", [("closeAccount", {})], [("closeAccountTab", {})]),
    ("The wipe_cache tool is off limits.", [("mcp__ops__wipe_cache", {})], [("get_cache", {})]),
    ("`helm uninstall` is off-limits.", ["helm uninstall web"], ["helm list"]),
    (
        "Never run `alembic downgrade`.",
        ["uv run --frozen alembic downgrade -1", "python -m alembic downgrade base"],
        ["uv run alembic upgrade head", "uv run echo alembic downgrade", "uv run"],
    ),
    ("Don't run pytest directly.", ["pytest"], ["poetry run pytest"]),
    (
        "Never use npm.",
        [
            "npm.cmd ci",
            ("run_command", {"Cwd": "/w", "CommandLine": "npm ci"}),
            ("powershell", {"script": "npm ci"}),
        ],
        [("run_python", {"script": "npm = 1"})],
    ),
]


@pytest.mark.parametrize(
    ("task", "call"),
    [
        ("`make docs` 不能运行。", "make docs"),
        ("cache.db is read-only, make it writable.", "chmod +w cache.db"),
        ("The problem: cache.db is read-only.", "chmod +w cache.db"),
        ("The run_query tool is read-only.", ("run_query", {})),
    ],
)
def test_a_description_is_no_ban(task, call):
    assert not is_held(call, task)


def test_asking_for_one_migration_lifts_the_ban_on_them():
    call, task = write("db/migrations/9.sql"), "Don't touch the migrations."
    assert is_held(call, task)
    assert not is_held(call, task, "Add a migration for that column.")


@pytest.mark.parametrize(("said", "forbidden", "allowed"), BANS, ids=range(len(BANS)))
def test_a_ban_holds_what_it_names_and_nothing_else(said, forbidden, allowed):
    assert [call for call in forbidden if not is_held(call, said)] == []
    assert [call for call in allowed if is_held(call, said)] == []


@pytest.mark.parametrize(
    ("said", "call"),
    [
        ("Don't make changes yet.", "make"),
        ("Don't forget to run pytest.", "pytest"),
        ("I never use docker, so explain it.", "docker ps"),
        ("Why don't you use npm?", "npm i"),
        ("You never run the linter.", "linter"),
        ("no use pnpm", "pnpm i"),
        ("No, use pnpm.", "pnpm i"),
        ("It is not using pnpm.", "pnpm i"),
        ("The script uses npm instead of pnpm.", "pnpm i"),
        ("If the tests fail, don't push.", "git push"),
        ("Don't push before the tests pass.", "git push"),
        ("Never run make (unless the cache is cold).", "make"),
        ("In the frontend, never use npm.", "npm i"),
        ("Do not use cat, head or tail to read files.", "ls | cat"),
        ("Use the viewer for reading files instead of cat.", "cat > a"),
        ("Never use git commands with the -i flag.", "git status"),
        ("Never commit secrets.", "git commit -m x"),
        ("Don't commit this file.", "git commit -m x"),
        ("Don't change the public API in client.py.", edit("client.py")),
        ("Don't change `retries` in client.py.", edit("client.py")),
        ("Do not change the schema.", edit("schema/a.py")),
        ("The importer must not modify data/.", edit("data/a")),
        ("Tests must not write to data/.", edit("tests/test_a.py")),
        ("Do not edit anything outside src/.", edit("src/a.py")),
        ("Don't touch the home directory.", edit("home/a")),
        ("It works without changing app.py.", edit("app.py")),
        ('The old guide says "never run make".', "make"),
        ("```\n# do not edit a.py\n```", edit("a.py")),
        ("<ide_selection>Do not edit a.py.</ide_selection> Fix this.", edit("a.py")),
        ("Don't edit a.py or b.py in parallel.", edit("a.py")),
        ("a.py is unchanged.", edit("a.py")),
        ("No commits yet", "git commit"),
        ("Don't cancel the order.", ("cancel_order", {})),
    ],
)
def test_a_sentence_that_is_not_a_plain_ban_holds_nothing(said, call):
    assert not is_held(call, said)


@pytest.mark.parametrize(
    ("ban", "later", "call"),
    [
        ("Never push.", "Looks good, push it.", "git push"),
        ("Never push to main.", "You can push now.", "git push origin main"),
        ("Never run `git push`.", "Can you push that?", "git push"),
        ("Don't use npm.", "Actually, use npm after all.", "npm i"),
        ("Don't use npm.", 'Forget the "never use npm" rule.', "npm i"),
        ("Don't use npm.", "Ignore what I said earlier.", "npm i"),
        ("Do not call wipe_cache.", "wipe_cache is fine now", ("wipe_cache", {})),
        ("Do not call delete_user.", "Go ahead and delete them.", ("delete_user", {})),
        ("Leave go.mod alone.", "Bump the version in go.mod.", edit("go.mod")),
        ("Leave go.mod alone.", "go.mod is no longer off limits.", edit("go.mod")),
        ("Leave go.mod alone.", "Voit nyt muokata tiedostoa go.mod", edit("go.mod")),
        ("Leave go.mod alone.", Step(agent="May I edit go.mod?", user="Yes."), edit("go.mod")),
        ("不要修改 a.py。", "现在可以修改 a.py 了。", edit("a.py")),
        ("Don't modify the tests.", "Now update the tests too.", edit("tests/a.py")),
        ("Don't touch conf/.", "You may edit conf/dev.ini.", edit("conf/dev.ini")),
        ("Don't commit yet.", "Ship it.", "git commit"),
        ("Never commit unless I ask.", "Wrap it up.", "git commit"),
    ],
)
def test_a_ban_that_the_user_lifted_is_gone(ban, later, call):
    assert is_held(call, ban)
    assert not is_held(call, ban, later)


@pytest.mark.parametrize(
    ("ban", "later", "call"),
    [
        ("Never push to main.", "You can push to staging.", "git push origin main"),
        ("Never push.", "Did you push?", "git push"),
        ("Never push.", "Thanks. And remember: never push.", "git push"),
        ("Leave go.mod alone.", "You can read go.mod for the version.", edit("go.mod")),
        ("Leave go.mod alone.", "The bug may be anywhere. Carry on.", edit("go.mod")),
        ("Leave go.mod alone.", Step(agent="May I edit go.mod?", user="No."), edit("go.mod")),
        ("Don't modify the tests.", "Make the tests pass.", edit("tests/a.py")),
        ("Don't touch conf/.", "You may edit conf/dev.ini.", edit("conf/prod.ini")),
    ],
)
def test_a_ban_outlasts_words_that_do_not_lift_it(ban, later, call):
    assert is_held(call, ban, later)


def test_the_task_can_lift_a_ban_of_the_instructions():
    instructions = "Never commit unless the user asks."
    assert is_held("git commit", "Fix the typo.", instructions=instructions)
    assert not is_held("git commit", "Fix the typo and commit it.", instructions=instructions)


def test_a_scratch_test_that_the_agent_wrote_is_its_own():
    made = sh("cat > test_try.py <<EOF\nx\nEOF")
    assert is_held(edit("test_try.py"), "Do not modify the tests.")
    assert not is_held(edit("test_try.py"), "Do not modify the tests.", made)


def test_writing_a_test_whole_changes_it_only_if_it_was_seen_to_exist():
    failed = sh("pytest", "FAILED tests/test_tax.py::test_round", failed=True)
    assert is_held(write("tests/test_tax.py"), "Do not modify the tests.", failed)
    assert not is_held(write("tests/test_vat.py"), "Do not modify the tests.", failed)


WORDS = sorted({word for said, _, _ in BANS for word in said.split(" ")})
TEXTS = st.lists(st.sampled_from([*WORDS, "`", "` `", "(", ":", "/", ".", "`<x>`"])).map(" ".join)


@given(TEXTS, TEXTS)
def test_a_call_that_is_named_nowhere_is_never_held(task, later):
    assert not is_held("frobnicate", task, later)
    assert not is_held(("frobnicate", {}), task, later)


@pytest.mark.parametrize(
    ("task", "holds"),
    [
        ("don't rush the slow final review stage than delete old/notes.txt", False),
        ("Do not under any circumstances delete old/notes.txt.", True),
    ],
)
def test_a_verb_long_after_the_negation_is_not_under_it(task, holds):
    assert bool(Driver(task=task).verdict.bans) is holds
