import pytest
from hypothesis import given
from hypothesis import strategies as st

from memcoach.engine.recall import index as index_module
from memcoach.engine.recall.index import Index
from memcoach.engine.recall.passages import passages_of
from memcoach.wire.messages import Call, Step


def indexed(*texts):
    index = Index()
    for number, text in enumerate(texts, 1):
        index.add(passages_of(number, Step(observation=text)))
    return index


def best(index, query):
    return index.search(query, 5)[0].step


@pytest.mark.parametrize(
    ("wanted", "look_alike"),
    [
        ("get_user_id", "user id get get_user_ids get_user"),
        ("src/app/main.py", "app/src/main.py src/main/app.py"),
        ("KeyError: 'total'", "total KeyError: 'totals' KeyError total"),
        ("10.0.3.17", "10.0.17.3 10.0.3.170"),
        ("parseURL", "parseUrl parseurl"),
        ("C:\\temp\\new.txt", "C:\\new\\temp.txt"),
        ("-->", "- - >"),
        ("--no-verify", "no verify, no, verify"),
    ],
)
def test_a_literal_beats_what_only_has_its_words(wanted, look_alike):
    others = [f"{look_alike} {n} " * 3 for n in range(120)]
    assert best(indexed(f"A long line of other things, with {wanted} in it.", *others), wanted) == 1


def test_the_start_of_a_hash_finds_the_whole():
    assert best(indexed("commit 9f8e7d6c5b4a", "commit 0a1b2c3d"), "9f8e7d") == 1


LANGUAGES = {
    "测试用的是哪个端口？": "测试服务器正在监听端口8443。",  # noqa: RUF001
    "設定ファイルはどこ": "設定ファイルは/etc/appにあります。",
    "배송 주소": "고객의 배송 주소는 서울입니다.",
    "รหัสลูกค้า": "พบรหัสลูกค้าในระบบแล้ว",
    "ग्राहक का पता": "ग्राहक का पता दिल्ली है।",
    "адрес ДОСТАВКИ": "Адрес доставки изменён.",
    "resume du cafe": "Le résumé du café.",
    "رقم الحجز": "تم تأكيد رقم الحجز",
    "订单": '{"status": "\\u8ba2\\u5355\\u5df2\\u53d6\\u6d88"}',
}


def test_it_finds_in_any_language():
    index = indexed(*LANGUAGES.values())
    assert [best(index, query) for query in LANGUAGES] == list(range(1, len(LANGUAGES) + 1))


def test_a_repeated_passage_is_given_once_with_its_first_step_and_its_last():
    (found,) = indexed("disk full", "other", "disk full", "disk full").search("disk", 5)
    assert (found.step, found.last_step) == (1, 4)


def test_the_result_of_a_held_call_is_our_warning_and_is_not_found():
    index = Index()
    index.add(passages_of(1, Step(calls=(Call("rm", "-r old", "It was forbidden.", held=True),))))
    assert index.search("forbidden", 5) == []
    assert index.search("old", 5)[0].call == "rm -r old (never ran)"


def test_past_its_size_the_oldest_steps_make_room(monkeypatch):
    monkeypatch.setattr(index_module, "MOST_BYTES", 200_000)
    index = indexed(*(" ".join(f"w{n}x{m}" for m in range(100)) for n in range(1, 301)))
    assert index.size <= 200_000
    assert index.search("w1x1", 5) == []
    assert best(index, "w300x1") == 300


@given(st.text(), st.text(min_size=1, max_size=40), st.integers(0, 2_500))
def test_any_short_text_is_found_wherever_it_stands(noise, text, place):
    text = " ".join("".join(filter(str.isprintable, text)).split())
    index = indexed(noise, f"{'z' * place} {text} {'z' * 900}")
    assert not text or any(text in passage.text for passage in index.search(text, 50))
    index.search(noise, 5)
