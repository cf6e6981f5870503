"""How numbers are written for people.

A half rounds away from zero, as JavaScript's `toFixed` and `toPrecision` round it, so that a
command and the inspector show the same figure. Python's own formats would round it to even.
"""

from decimal import ROUND_HALF_UP, Context, Decimal, localcontext

_LEAST_DOLLARS = 0.0001


def fixed(value: float, places: int, sign: str = "") -> str:
    """With `sign` as "+", a positive number shows it. One that rounds to zero has no sign."""
    with localcontext(rounding=ROUND_HALF_UP):
        size = f"{Decimal(abs(value)):,.{places}f}"
    return size if not size.strip("0.") else ("-" if value < 0 else sign) + size


def significant(value: float, digits: int, sign: str = "") -> str:
    size = Context(digits, ROUND_HALF_UP).normalize(Decimal(abs(value)))
    return f"{'-' if value < 0 else sign if value else ''}{size:,f}"


def percent(part: float, whole: float) -> str:
    share = 100 * part / whole
    return "<0.1%" if 0 < share < 0.05 else fixed(share, 1).removesuffix(".0") + "%"


def money(dollars: float, *, priced: bool = True) -> str:
    """Unless `priced`, the amount leaves out calls whose cost is unknown."""
    if not priced:
        return f"{money(dollars)} + unknown" if dollars else "unknown"
    if 0 < dollars < _LEAST_DOLLARS:
        return f"<{money(_LEAST_DOLLARS)}"
    # One review can cost less than a cent.
    return "$" + fixed(dollars, 4 if 0 < dollars < 0.1 else 2)
