"""What a cell holds when it holds no text: nothing, a spreadsheet's error, or a printed list."""

import ast
import json
import math
import re

import numpy as np

_PRINTED_EMPTY = "nan", "NaN", "None", "null", "<NA>"
"""What pandas and SQL make of an empty cell. As a label, a group or a name, each is a text."""
PLACEHOLDERS = "NULL", "NA", "N/A", "n/a", "\\N"
"""What other programs write for a missing value. Each could be a caption too, so it stays one."""

# Excel's, in English and in other languages that it is sold in; Sheets'; and LibreOffice's.
_ERROR = re.compile(
    r"#[¡¿]?(?:N/A|N/D|N/B|NV|\u041d/Д|DIV/0|DEEL/0|ДЕЛ/0|GETTING_DATA)!?"
    r"|#[¡¿]?(?:REF|VALUE|NAME|NUM|NULL|SPILL|CALC|FIELD|BLOCKED|BUSY|CONNECT|UNKNOWN|PYTHON|ERROR"
    r"|BEZUG|WERT|ZAHL|VALEUR|NOM|NOMBRE|NUL|VALOR|NULO|NÚM|NOME|RIF|VALORE|VERW|WAARDE|NAAM|GETAL"
    r"|ССЫЛКА|ЗНАЧ|ИМЯ|ЧИСЛО)[!?]"
    r"|Err:\d{3}"
)
_INVISIBLE = re.compile(r"[\s\u200b-\u200f\u2060\ufeff\x00]*")
_QUOTED = r"""(?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')"""
_QUOTED_TEXT = re.compile(_QUOTED, re.DOTALL)
_ELEMENT = rf"(?:{_QUOTED}|None|nan|NaN|null|\.\.\.)"
# numpy, and so pandas after reading Parquet, prints no commas. A set and a tuple need one.
_LIST = re.compile(
    rf"\[\s*(?:{_ELEMENT}[\s,]*)*+\]|[({{]\s*{_QUOTED}\s*,\s*(?:{_ELEMENT}[\s,]*)*+[)}}]", re.DOTALL
)
_HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")


def is_empty(cell: object) -> bool:
    """Whether a cell is blank, None, or one of pandas' NaN, NA and NaT."""
    if isinstance(cell, str):
        return bool(_INVISIBLE.fullmatch(cell))
    if isinstance(cell, float | np.floating):
        return math.isnan(cell)
    return cell is None or type(cell).__name__ in ("NAType", "NaTType")


def is_empty_caption(cell: object) -> bool:
    """Whether a cell that should hold a caption is empty, or has an empty cell's printed form."""
    return is_empty(cell) or (isinstance(cell, str) and cell.strip() in _PRINTED_EMPTY)


def is_error(cell: object) -> bool:
    return isinstance(cell, str) and bool(_ERROR.fullmatch(cell.strip()))


def fault_of(cell: object) -> str | None:
    """Why a cell is not one text, and what to do. It follows the column's name in a message."""
    if isinstance(cell, list | tuple | set | np.ndarray) or _is_printed_list(cell):
        return "holds a list, where one text belongs. Give each of its texts a row."
    if is_empty(cell):
        return "is empty. Fill it in or remove the row."
    if not isinstance(cell, str | int | float | np.number | np.bool_) and _has_no_text(cell):
        return "must be one text in each row."
    if is_error(cell):
        return f"is {str(cell).strip()}, a spreadsheet's error. Mend its formula or remove the row."
    if _HALF_A_CHARACTER.search(str(cell)):
        return "was cut inside a character, such as an emoji. Mend it."
    return None


def caption_fault(cell: object) -> str | None:
    """As `fault_of`, for a caption, a foil or a question."""
    if isinstance(cell, str) and cell.strip() in _PRINTED_EMPTY:
        return (
            f'is empty: "{cell.strip()}" is what pandas or SQL makes of an empty cell. Fill it in '
            "or remove the row."
        )
    return fault_of(cell)


def listed(cell: object) -> list[object] | None:
    """The elements of a list, also of one that Python, numpy or JSON has printed. Else None.

    Raises:
        ValueError: a printed list lacks a text.
    """
    if isinstance(cell, list | tuple) or (isinstance(cell, np.ndarray) and cell.ndim == 1):
        return list(cell)
    if not (isinstance(cell, str) and _is_printed_list(cell)):
        return None
    if re.search(r"[\w.]", _QUOTED_TEXT.sub("", cell)):
        raise ValueError("is a printed list with a gap in it. Write out each of its texts.")
    return list(map(_unquoted, _QUOTED_TEXT.findall(cell)))


def _is_printed_list(cell: object) -> bool:
    return isinstance(cell, str) and bool(_LIST.fullmatch(cell.strip()))


def _has_no_text(cell: object) -> bool:
    """Whether it is bytes, a record or a photo. A date or a decimal prints as it was typed."""
    return isinstance(cell, dict | bytes) or hasattr(cell, "open") or hasattr(cell, "getpixel")


def _unquoted(text: str) -> str:
    """The text inside the quotes. JSON is tried first, as only it joins an emoji's two escapes."""
    try:
        return str(json.loads(text, strict=False))
    except json.JSONDecodeError:
        pass
    try:
        return str(ast.literal_eval(text))
    except SyntaxError:
        raise ValueError(
            f"is a printed list in which {text[:40]} does not read. Mend it."
        ) from None
