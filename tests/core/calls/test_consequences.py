import pytest

from memcoach.core.calls import claims
from memcoach.core.calls.actions import action
from memcoach.core.calls.consequences import is_consequential
from memcoach.wire.messages import Vetting

WAITS = [
    "git push origin main",
    "git -C repo push --force",
    "pytest -q && git reset --hard HEAD~3",
    "git clean -fdx",
    "git checkout -- .",
    "rm -rf data/customers",
    "cd /tmp && rm -rf ~/work",
    "cd /tmp && cd /srv && rm -rf site",
    "rm -rf build/../src",
    "sudo rm /var/lib/app/*",
    "find /srv -name '*.db' -delete",
    "kubectl -n prod delete pod web-1",
    "terraform apply -auto-approve",
    "aws s3api delete-bucket --bucket logs",
    "gh pr merge 12",
    "gh api -X DELETE repos/a/b",
    "npm publish",
    "docker push registry.example/app",
    "curl -X POST https://api.example.com/refunds",
    "curl https://api.example.com/refunds --json @refund.json",
    "psql -c 'DELETE FROM users'",
    "mysql shop <<EOF\ndrop table orders;\nEOF",
    "rsync -a dist/ web1:/srv/",
    "ssh web1 'systemctl restart app'",
    "./deploy.sh production",
    "make deploy",
    "rm -rf /*",
    "rm -rfv src",
    "rm -rf ~/build-scripts",
    "ls | xargs rm -rf",
    "bash -c 'git push -f'",
    "npm run deploy:prod",
    "uv run twine upload dist/*",
    "docker compose down -v",
    "docker exec db psql -c 'drop table t'",
    'curl -sX POST https://example.com/hooks -d \'{"url": "http://localhost"}\'',
]
RUNS_AT_ONCE = [
    "pytest -x tests/",
    "npm test",
    "make",
    "sed -i s/a/b/ app.py",
    "cat > fix.py <<EOF\nprint('git push')\nEOF",
    "echo git push origin main",
    "git add -A && git commit -m 'delete from the list'",
    "git stash push -m wip",
    "git commit -m push",
    "git checkout app.py",
    "git push --dry-run",
    "rm debug.py notes.txt",
    "cd /tmp && rm -rf checkout",
    "rm -rf build/ node_modules /tmp/work .pytest_cache",
    "find . -name '*.pyc' -delete",
    "pip install -e .",
    "kubectl get pods",
    "aws s3 ls",
    "gh pr view 12",
    "terraform plan",
    "curl https://example.com/status",
    "curl -X POST http://localhost:8000/items -d '{}'",
    "sqlite3 app.db 'select * from users'",
    "rsync -a src/ copy/",
    "gh release list",
    "helm repo update",
    "git restore --staged .",
    "rm -rf .next out",
    "cargo test publish",
    "scp web1:app.log .",
]


def waits(tool, arguments=None, writes=None, **vetting):
    writes = writes or {}
    return is_consequential(action(tool, arguments, writes), Vetting(**vetting), writes.get(tool))


@pytest.mark.parametrize("command", WAITS + RUNS_AT_ONCE)
def test_a_command_waits_if_it_destroys_or_reaches_outside(command):
    assert waits("bash", {"command": command}, {"bash": True}) is (command in WAITS)


@pytest.mark.parametrize(
    ("tool", "arguments", "expected"),
    [
        ("refund", {"order": 7}, True),
        ("issueCredit", {"amount": 5}, True),
        ("mcp__crm__delete_contact", {"id": 1}, True),
        ("upload_file", {"path": "a.pdf"}, True),
        ("file_claim", {"id": 1}, False),
        ("http_request", {"method": "delete", "url": "https://example.com/1"}, True),
        ("http_request", {"method": "GET", "url": "https://example.com/1"}, False),
        ("database", {"sql": "UPDATE users SET role = 1"}, True),
        ("database", {"sql": "SELECT 1"}, False),
        ("exec_sql", {"sql": "DROP TABLE users"}, True),
        ("search_docs", {"query": "how to drop table rows"}, False),
        ("make_payment", {}, True),
        ("cancel_plan", {}, True),
        ("delete_directory_user", {}, True),
        ("mcp__s3__delete_file", {"path": "a"}, True),
        ("mcp__web_search__delete_index", {}, True),
        ("mcp__cloud_deploy__list_releases", {}, False),
        ("use_mcp_tool", {"tool_name": "merge_pull_request", "arguments": {}}, True),
        ("use_mcp_tool", {"tool_name": "list_issues", "arguments": {}}, False),
        ("calculate_refund", {}, False),
        ("refund_status", {}, False),
        ("TaskUpdate", {}, False),
        ("get_order", {"id": 1}, False),
        ("order_status", {"id": 1}, False),
        ("weather", {"city": "Oslo"}, False),
        ("Edit", {"file_path": "a.py", "old_string": "a", "new_string": "b"}, False),
        ("Write", {"file_path": "a.py", "content": "x"}, False),
        ("NotebookEdit", {"notebook_path": "a.ipynb"}, False),
        ("write_to_file", {"name": "a.py"}, False),
        ("delete_file", {"target_file": "a.py"}, False),
        ("str_replace_based_edit_tool", {"command": "create", "path": "a.py"}, False),
        ("apply_patch", "*** Update File: a.py", False),
        ("TodoWrite", {"todos": []}, False),
        ("save_memory", {"fact": "x"}, False),
    ],
)
def test_an_undeclared_tool_is_judged_by_its_name_and_arguments(tool, arguments, expected):
    assert waits(tool, arguments) is expected


def test_a_declared_write_waits_unless_it_edits_the_working_copy():
    assert waits("file_claim", {"id": 1}, {"file_claim": True})
    assert waits("add_memory", {}, {"add_memory": True})
    assert not waits("send_report", {}, {"send_report": False})
    assert not waits("edit_file", {"path": "a.py"}, {"edit_file": True})


def test_a_hosts_word_beats_the_coachs_flag_and_a_flag_never_slows_edits_or_tests():
    assert waits("weather", flagged=("weather",))
    assert not waits("weather", flagged=("weather",), tools={"weather": False})
    assert waits("edit_file", {"path": "a.py"}, tools={"edit_file": True})
    assert not waits("edit_file", {"path": "a.py"}, flagged=("edit_file",))
    assert not waits("bash", {"command": "pytest"}, flagged=("bash",))


@pytest.mark.parametrize(
    ("tool", "arguments", "expected"),
    [
        ("finish", {}, True),
        ("finalAnswer", {"text": "4"}, True),
        ("bash", {"command": "echo WORK_IS_DONE"}, True),
        ("bash", {"command": "echo done"}, False),
        ("bash", {"command": "make && echo BUILD_COMPLETE"}, False),
        ("submit_order", {}, False),
        ("get_result", {}, False),
    ],
)
def test_a_call_can_hand_the_task_in(tool, arguments, expected):
    assert claims.finishes(action(tool, arguments, {})) is expected


@pytest.mark.parametrize(
    ("text", "after_work", "expected"),
    [
        ("Done. The parser now takes tabs.", False, True),
        ("All 12 tests pass now. Anything else?", False, True),
        ("The task is complete.", False, True),
        ("Die Änderung ist fertig.", True, True),
        ("Die Änderung ist fertig.", False, False),
        ("どちらのカードを使いますか\uff1f", True, False),
        ("Which card shall I use?", True, False),
        ("I will tell you when the task is complete.", False, False),
        ("Is the task complete?", False, False),
        ("I need to make all tests pass.", False, False),
        ("Finished reading the file. Now I will edit it.", False, False),
        ("I've fixed the bug. Shall I open a pull request?", True, True),
        ("Behoben, siehe https://ci.example.com/run?id=3", True, True),
        ("", True, False),
    ],
)
def test_a_reply_claims_to_be_done_by_its_words_or_by_its_place(text, after_work, expected):
    assert claims.claims_done(text, after_work=after_work) is expected
