"""What may be shown of a faulty row.

In a row whose fields are shifted, a name or a phone number can sit in any column. So wherever a file
holds something that must not be shown, a faulty value appears only as its shape.
"""

import pyarrow as pa
import pyarrow.compute as pc

_MOST_CHARACTERS = 40
_FEWEST_ROWS_OF_A_CODE = 3
_SHORT_CODE = r"^(-?\d{1,4}|\w{1,2})$"


def shapes(text: pa.Array) -> pa.Array:
    """`Ann Lee, 555-0100` as `xxx xxx, 999-9999`."""
    text = pc.utf8_slice_codeunits(text, 0, _MOST_CHARACTERS)
    return pc.replace_substring_regex(pc.replace_substring_regex(text, r"[\pL\pM]", "x"), r"\pN", "9")


def redacted_keys(keys: pa.Array, sound_keys: pa.Array) -> pa.Array:
    """A key with digits, shaped like that of a sound row, is in its own column and stays as it is."""
    own = shapes(keys)
    is_key = pc.and_(pc.is_in(own, shapes(sound_keys).unique()), pc.match_substring(own, "9"))
    return pc.if_else(is_key, keys, own)


def redacted_codes(codes: pa.Array) -> pa.Array:
    """A value that is short, or that recurs, is a code and stays as it is."""
    values, counts = codes.value_counts().flatten()
    recurs = pc.is_in(codes, values.filter(pc.greater_equal(counts, _FEWEST_ROWS_OF_A_CODE)))
    return pc.if_else(pc.or_(recurs, pc.match_substring_regex(codes, _SHORT_CODE)), codes, shapes(codes))
