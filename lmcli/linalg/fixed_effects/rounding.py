"""How much of a column is the rounding that it was stored with.

Age is the year less the year of birth, so person and year effects explain all of it. But if it was stored as a
float32, or written with seven digits, they leave its rounding errors, and a coefficient on those means nothing.
A file does not say how its numbers were rounded, so that is judged from the values.
"""

import numpy as np

from lmcli.arrays import Floats

# Numbers with fewer digits are taken to be exact. The rounding of those with more is always allowed for.
_ROUNDED_DIGITS = range(6, 15)
# Whole numbers and prices are exact, however many digits they have.
_EXACT_DECIMALS = 2
_FLOAT32_DIGITS = 9


def _whole(values: Floats) -> bool:
    return bool((np.abs(values - np.rint(values)) <= 1e-15 * np.abs(values)).all())


def stored_rounding(sample: Floats) -> float:
    """The root mean square of the largest errors that storing these values can have made. 0 for exact values."""
    values = np.abs(sample[(np.abs(sample) > 1e-30) & (np.abs(sample) < 1e30)])
    if _whole(values * 10**_EXACT_DECIMALS):
        return 0.0
    magnitudes = 10 ** (np.floor(np.log10(values)) + 1)
    if _whole(values / magnitudes * 10 ** (_ROUNDED_DIGITS[0] - 1)):
        return 0.0
    errors, single = np.zeros(len(values)), values.astype(np.float32)
    digits = next((count for count in _ROUNDED_DIGITS if _whole(values / magnitudes * 10**count)), None)
    if digits:
        # A writer keeps either so many digits or so many decimals. Trailing zeros make a value look coarser.
        units = magnitudes / 10**digits
        decimals = next((unit for unit in np.unique(units)[::-1] if _whole(values / unit)), 0.0)
        errors += np.maximum(units, decimals) / 2
    if (single == values).all():
        errors = np.maximum(errors, np.spacing(single) / 2)
    elif digits and digits <= _FLOAT32_DIGITS and (single.astype(str).astype(float) == values).all():
        # The shortest decimal of a float32 is rounded twice.
        errors = np.maximum(errors, np.spacing(single))
    return float(np.sqrt(errors @ errors / len(sample)))
