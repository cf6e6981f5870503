from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memcoach.core.calls import shell
from memcoach.core.calls.actions import action
from memcoach.core.calls.effects import Effect

READ, WAIT, UNKNOWN, WRITE = Effect


@pytest.mark.parametrize(
    ("command", "effect", "files"),
    [
        ("grep -r 'a > b' . 2>/dev/null | head", READ, ()),
        ("sed -n '1,5p' a.py && git diff 2>&1", READ, ()),
        ("sed -i 's/a/b/' a.py", WRITE, ("a.py",)),
        ("sed -i '' -e s/a/b/ a.py b.py", WRITE, ("a.py", "b.py")),
        ("cat <<'EOF' > a.py\nrm -rf x > y\nEOF\nls", WRITE, ("a.py",)),
        ("cat > a.py <<EOF\n" + "x = (\n" * 9_000 + "EOF", WRITE, ("a.py",)),
        ("sudo FOO=1 python -m pip install x", WRITE, ()),
        ("timeout 5 make", UNKNOWN, ()),
        ("echo $(make)", UNKNOWN, ()),
        ("command rm x", WRITE, ("x",)),
        ("command -v rm", READ, ()),
        ('echo "a $(rm x) b"', WRITE, ("x",)),
        ("echo '$(rm x)'", READ, ()),
        ("diff <(rm x) y", WRITE, ("x",)),
        (r"find src -execdir rm {} \;", WRITE, ("src/*",)),
        ("find . -name a -exec grep b {} +", READ, ()),
        ("find . -delete", UNKNOWN, ("./*",)),
        ("git -C repo push", WRITE, ()),
        ("git -C push status", READ, ()),
        ("for f in a b; do cat $f; done > all", WRITE, ("all",)),
        ("if [ -f a ]; then rm 'a b' c\\ d; fi", WRITE, ("a b", "c d")),
        ("sh -c 'ls; rm é'", WRITE, ("é",)),
        ("> log", WRITE, ("log",)),
        ("bin/test a", UNKNOWN, ()),
        ("export A=1", UNKNOWN, ()),
        ("cat 'unclosed", UNKNOWN, ()),
        ("ls; " * 2_000, UNKNOWN, ()),
        ("sleep 5; tail log", WAIT, ()),
        ("", WAIT, ()),
        (r'cmd /c "del /q build\a.obj"', WRITE, ("build/a.obj",)),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_a_command_line_is_read_for_what_it_does(command, effect, files):
    found = action("bash", {"command": command}, {})
    assert (found.effect, found.files) == (effect, files)


@pytest.mark.parametrize(
    ("command", "effect", "files"),
    [
        (r"Get-ChildItem .\src\ | Select-String todo", READ, ()),
        (r"Set-Content -Value 'x y' -Path C:\a\b.txt", WRITE, ("C:/a/b.txt",)),
        ("Start-Sleep 5; type log.txt 2>$null", WAIT, ()),
    ],
)
def test_powershell_is_read_too(command, effect, files):
    found = action("powershell", {"command": command}, {})
    assert (found.effect, found.files) == (effect, files)


def test_a_list_of_words_keeps_its_quoting():
    assert action("shell", {"command": ["rg", "a; rm b"]}, {}).effect is READ


@pytest.mark.parametrize("unit", ["cat <<a ", "<<", "a|", "a=(", "$(", '"', "{\U000e0100"])
def test_a_huge_broken_line_is_of_unknown_effect(unit):
    assert action("bash", {"command": "echo " + unit * 50_001}, {}).effect is UNKNOWN


@given(
    st.lists(st.sampled_from([*"ab \n\\'\"`$(){}[]<>|&;=#.1é\U0010fff0\0", "<<", "sh -c "])).map(
        "".join
    )
)
def test_any_text_can_be_parsed(script):
    assert len(shell.parse(script)) <= 65


def test_threads_can_parse_at_once():
    with ThreadPoolExecutor(8) as pool:
        found = pool.map(lambda n: shell.parse(f"ls; rm f{n}")[1].files, range(400))
    assert list(found) == [(f"f{n}",) for n in range(400)]
