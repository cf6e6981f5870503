"""What a call costs, from `genai-prices` or the user's own table. No price is fetched."""

import msgspec

from memcoach.core.chat import Request, Usage
from memcoach.errors import ConfigError, missing_extra
from memcoach.settings import Price, Settings

# What a provider adds to a request: the text that introduces the tools, and each block's framing.
_FRAMING_TOKENS = 1_000


class Prices:
    def __init__(self, model: str, settings: Settings) -> None:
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
            name = f"{self._provider}:{self._model}"
            raise ConfigError(
                f"{purpose} needs a price for {name}. In the settings file, add"
                f' [prices."{name}"] with `input` and `output`, in dollars for a million tokens.'
            )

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
        return float(
            genai_prices.calc_price(tokens, self._model, provider_id=self._provider).total_price
        )

    def worst_case(self, request: Request) -> float:
        """An upper bound on the cost: each byte counts as a token, at the dearest input price."""
        most = len(msgspec.json.encode(request)) + _FRAMING_TOKENS
        if (
            self._user_price
            and self._user_price.cache_write is not None
            and self._user_price.cache_write < self._user_price.input
        ):
            return self.cost(Usage(input=most, output=self._max_tokens))
        return self.cost(Usage(cache_write=most, output=self._max_tokens))
