"""Shares and their 95% intervals, worded once for the terminal, the sheet and the reports."""

MISSING = "\N{EN DASH}"


def percent(share: float | None, digits: int = 0) -> str:
    """A share as a percentage, which is never rounded to none or all; a dash if there is no share.

    Examples
    --------
    >>> percent(0.256), percent(0.001), percent(0), percent(0.999)
    ('26%', '<1%', '0%', '>99%')
    """
    if share is None or share != share:
        return MISSING
    step, points = 10.0**-digits, round(100 * share, 9)
    if 0 < points <= step / 2:
        return f"<{step:g}%"
    return f">{100 - step:g}%" if 0 < 100 - points <= step / 2 else f"{points:.{digits}f}%"


def percent_with_margin(share: float | None, margin: float | None = None) -> str:
    """A share and half its interval. An interval that would pass 0 or 100% is given by its ends.

    Examples
    --------
    >>> percent_with_margin(0.703, 0.031), percent_with_margin(0.98, 0.04), percent_with_margin(0.703, 0.004)
    ('70% ± 3', '98% (94 to 100)', '70.3% ± 0.4')
    """
    if share is None or share != share or not (margin and margin > 0):
        return percent(share)
    digits = int(margin < 0.01)
    centre, half = round(100 * share, digits), max(round(100 * margin, digits), 0.1)
    if half <= centre <= 100 - half:
        return f"{percent(share, digits)} ± {half:.{digits}f}"
    low, high = max(centre - half, 0), min(centre + half, 100)
    return f"{percent(share, digits)} ({round(low, 1):g} to {round(high, 1):g})"
