"""What a call costs, from `genai-prices` or the user's own table. No price is fetched."""

import logging

from msgspec.structs import replace

from memcoach.core.chat import Request, Usage
from memcoach.engine.models.usage import most_input
from memcoach.errors import ConfigError, missing_extra
from memcoach.settings import Price, Settings
from memcoach.wire.numbers import money

log = logging.getLogger(__name__)

# The providers that `genai-prices` knows by another name.
_LISTED_AS = {"bedrock": "aws", "vertex": "google"}
# `most_input` of a session's first request, and of one with a full window.
_SHORT_REQUEST, _LONG_REQUEST = 10_000, 57_000


class Prices:
    def __init__(self, model: str, settings: Settings) -> None:
        self._name = model
        self._provider, _, self._model = model.partition(":")
        self._max_tokens = settings.max_tokens
        self._user_price = settings.prices.get(model) or (None if self._model else Price(0, 0))
        self.known = True
        try:
            self.cost(Usage(1, 1))
        except LookupError:
            self._user_price, self.known = Price(0, 0), False
        except ImportError as error:
            raise missing_extra(self._provider, f"The model {model}") from error

    def require(self, purpose: str) -> None:
        if not self.known:
            raise ConfigError(
                f"{purpose} needs a price for {self._name}. In the settings file, add"
                f' [prices."{self._name}"] with `input` and `output`, in dollars for a million'
                " tokens."
            )

    def check(self, settings: Settings) -> None:
        """Budgets need a price. Warns if there is none, or a budget is too small for a call."""
        amounts = [a for a in (settings.session_budget, settings.tenant_budget) if a is not None]
        if amounts:
            self.require("A budget")
        if not self.known:
            log.warning("%s has no known price, so its cost is unknown. Set `prices`.", self._name)
        # A budget of nothing is meant to admit no call.
        if any(amounts) and (warning := self.too_small(min(filter(None, amounts)))):
            log.warning(warning)

    def too_small(self, budget: float) -> str | None:
        low, high = self._most_cost(_SHORT_REQUEST), self._most_cost(_LONG_REQUEST)
        if budget >= high:
            return None
        return (
            f"A budget of {money(budget)} may admit no call to {self._name}, as each reserves"
            f" {money(low)} to {money(high)} while it runs. Raise the budget, or lower"
            f" `max_tokens` from {self._max_tokens}."
        )

    def bill(self, usage: Usage) -> Usage:
        return replace(usage, cost=self.cost(usage), priced=self.known)

    def unreported(self, reserved: float) -> Usage:
        """A call that gave no counts costs all that it reserved, if it reserved anything."""
        return Usage(cost=reserved, priced=self.known and reserved > 0)

    def cost(self, usage: Usage) -> float:
        if own := self._user_price:
            read = own.input if own.cache_read is None else own.cache_read
            write = own.input * 1.25 if own.cache_write is None else own.cache_write
            cached = usage.cache_read * read + usage.cache_write * write
            return (usage.input * own.input + cached + usage.output * own.output) / 1e6
        import genai_prices

        tokens = genai_prices.Usage(
            input_tokens=usage.input + usage.cache_read + usage.cache_write,
            cache_read_tokens=usage.cache_read,
            cache_write_tokens=usage.cache_write,
            output_tokens=usage.output,
        )
        provider = _LISTED_AS.get(self._provider, self._provider)
        return float(genai_prices.calc_price(tokens, self._model, provider_id=provider).total_price)

    def worst_case(self, request: Request) -> float:
        """An upper bound on the cost: each byte counts as a token, at the dearest input price."""
        return self._most_cost(most_input(request))

    def _most_cost(self, tokens: int) -> float:
        own = self._user_price
        if own and own.cache_write is not None and own.cache_write < own.input:
            return self.cost(Usage(input=tokens, output=self._max_tokens))
        return self.cost(Usage(cache_write=tokens, output=self._max_tokens))
