"""How amounts and lists are written for people."""

import math
from collections.abc import Iterable


def dollars(amount: float) -> str:
    if amount >= 0.1 or not amount:
        return f"${amount:,.2f}"
    return f"${amount:.4f}" if amount >= 0.001 else f"${amount:.6f}"


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def p_text(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.2g}"


def chance(share: float) -> str:
    """In percent. Rounding must not make it look certain."""
    return {"0%": "<1%", "100%": ">99%"}.get(shown := f"{share:.0%}", shown)


def listed(items: Iterable[object], most: int = 12) -> str:
    words = [str(item) for item in items]
    if len(words) > most:
        words[most:] = [f"{len(words) - most:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def spending(spent: float, unconfirmed: float) -> str:
    """Answers whose usage never arrived may have been billed, and are never counted as spent."""
    return f"{dollars(spent)} spent" + (
        f", and up to {dollars(unconfirmed)} unconfirmed" if unconfirmed else ""
    )


def duration(hours: float) -> str:
    """Rounded up to whole minutes, hours or days."""
    count, unit = (
        (hours * 60, "minute") if hours < 1.5 else (hours, "hour") if hours < 48 else (hours / 24, "day")
    )
    return f"{math.ceil(count):,} {unit}{'s' * (count > 1)}"
