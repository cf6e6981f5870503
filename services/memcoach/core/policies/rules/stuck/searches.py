"""The agent rewords a search that keeps finding nothing."""

import re

import msgspec

from memcoach.core.calls import names
from memcoach.core.calls.actions import Action
from memcoach.core.calls.attempts import Attempt
from memcoach.core.calls.effects import Effect, name_words
from memcoach.core.language.phrases import listed as phrases
from memcoach.core.language.phrases import stems
from memcoach.core.rule_memory import Advice, Mention, RuleMemory, cite, listed
from memcoach.wire.text import one_line

_TIMES, _RESULT_CHARS = 4, 300
# A query is a rewording if this share of its words was tried already.
_SHARED = 0.6
_NOTHING_FOUND = phrases("results", "nothing_found")
_NUMBER = re.compile(r"\d+")


def note(memory: RuleMemory, number: int, attempt: Attempt) -> Advice | None:
    action = attempt.action
    query = one_line(_query(action, attempt.output or ""), 80)
    if not query or attempt.output is None or not _is_empty(attempt.output):
        if query or attempt.changed:
            memory.empty_searches = []
        return None
    tried = memory.empty_searches
    if any(earlier.text == query for earlier in tried):
        return None
    tried = tried if _rewords(query, tried) else []
    memory.empty_searches = tried = [*tried[-_TIMES:], Mention(number, query)]
    steps = [search.step for search in tried]
    # Searches sent together are one try.
    if len(set(steps)) < _TIMES or _go_through_a_list(tried):
        return None
    searcher = action.commands[-1].program if action.commands else action.tool
    queries = ", ".join(f'"{search.text}"' for search in tried)
    text = f"`{searcher}` found nothing at {listed(steps)}, for much the same words: {queries}."
    return Advice(f"search {searcher}", text, cite(*tried))


def _query(action: Action, result: str) -> str:
    if action.is_shell:
        searches = (c for c in action.commands if c.program in names.SEARCHERS and c.operands)
        only_reads = action.effect is Effect.READ
        return next((command.operands[0] for command in searches if only_reads), "")
    texts = {name: value for name, value in action.fields.items() if isinstance(value, str)}
    named = [v for k, v in texts.items() if not names.QUERY_WORDS.isdisjoint(name_words(k)[-1:])]
    is_search = not names.SEARCH_VERBS.isdisjoint(name_words(action.tool))
    # A name in another language says nothing, but an answer such as "no results" does.
    is_search = is_search or (len(texts) == 1 and _says_nothing_found(result.strip()))
    if action.effect is Effect.WRITE or not (named or (is_search and len(texts) == 1)):
        return ""
    return (named or list(texts.values()))[0]


def _is_empty(result: str) -> bool:
    text = result.strip()
    if len(text) > _RESULT_CHARS:
        return False
    try:
        value = msgspec.json.decode(text)
    except msgspec.DecodeError:
        return not text or _says_nothing_found(text)
    if not isinstance(value, dict):
        return not value
    found = [item for item in value.values() if isinstance(item, list)]
    return not any(found) if found else not value or _NOTHING_FOUND.within(text)


def _says_nothing_found(text: str) -> bool:
    return len(text) <= _RESULT_CHARS and "\n" not in text and _NOTHING_FOUND.within(text)


def _go_through_a_list(tried: list[Mention]) -> bool:
    """Whether each query puts a name of its own into one frame, as in "flights to Oslo"."""
    said = [stems(search.text) for search in tried]
    frame = set.intersection(*said)
    own = [each - frame for each in said]
    return all(own) and sum(map(len, own)) == len(set().union(*own))


def _rewords(query: str, tried: list[Mention]) -> bool:
    """A search for another date or another id is another search, however alike the rest is."""
    if not tried or _NUMBER.findall(query) != _NUMBER.findall(tried[-1].text):
        return False
    said = stems(query)
    known = set().union(*(stems(search.text) for search in tried))
    return bool(said) and len(said & known) >= _SHARED * min(len(said), len(known))
