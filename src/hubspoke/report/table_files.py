"""A table as Markdown and as LaTeX, in which every text shows as typed."""

import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from hubspoke.display.table import Cell, Table

_MOST_LINES = 38
# LaTeX holds only so many floats that it has not placed.
_WAITING_FLOATS = 10
_MOST_LETTERS, _CELL_LETTERS, _TITLE_LETTERS = 110, 30, 12
_FIT = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
_LATEX = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "&%$#_{}"},
        # After a row's \\, a bracket or a star would be read as its argument.
        **{sign: f"{{{sign}}}" for sign in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\textquotedbl{}",
        "†": r"\dag{}",
        "‡": r"\ddag{}",
        "`": r"\textasciigrave{}",
    }
)


def markdown_text(text: str) -> str:
    return re.sub(r"[\\|<*$`~&]|(?<![^\W_])_|\](?=[(\[])", r"\\\g<0>", " ".join(text.split()))


def markdown(table: Table, paper_note: str) -> str:
    def line(cells: Sequence[Cell]) -> str:
        return f"| {' | '.join(_written(cell, markdown_text, '**{}**') for cell in cells)} |\n"

    rule = "|" + " --- |" * len(table.header) + "\n"
    body = line(table.header) + rule + "".join(map(line, table.rows))
    title, notes = map(markdown_text, (table.title, _notes(table, paper_note)))
    source = table.source and f"\n{markdown_text(table.source)}\n"
    return f"**{title}**\n\n{body}\n{notes}\n{source}"


def latex(table: Table, paper_note: str) -> str:
    """Returns a table as LaTeX, cut into blocks of columns and into pages, each scaled to fit."""
    title = re.sub(r"^Table \d\. ", "", table.title)
    blocks = table.blocks(_letters(table), _MOST_LETTERS)
    floats = [blocks]
    if sum(map(_height, blocks)) > _MOST_LINES:
        floats = [[page] for block in blocks for page in _pages(block)]
    lines = [r"% Needs \usepackage[T1]{fontenc} and \usepackage{booktabs,graphicx}."]
    lines += [f"% {line}" for line in _lines(table.source, _MOST_LETTERS) if line]
    heading = rf"\caption{{{_latex_text(f'{title}. {_notes(table, paper_note)}')}}}"
    for number, tables in enumerate(floats, 1):
        lines += _float(tables, heading)
        heading = rf"{_latex_text(title)}, continued.\par\medskip"
        if number % _WAITING_FLOATS == 0:
            lines.append(r"\clearpage")
    return "".join(f"{line}\n" for line in lines)


def _pages(table: Table) -> Iterator[Table]:
    empty = _height(replace(table, rows=[]))
    start, height = 0, empty
    for place, row in enumerate(table.rows):
        if (height := height + _row_height(row)) > _MOST_LINES and place > start:
            yield replace(table, rows=table.rows[start:place])
            start, height = place, empty + _row_height(row)
    yield replace(table, rows=table.rows[start:])


def _float(blocks: Sequence[Table], heading: str) -> list[str]:
    lines = [r"\begin{table*}\centering\small", heading]
    for block in blocks:
        lines += [_FIT, rf"\begin{{tabular}}{{{'l' * len(block.header)}}}"]
        lines += [*_head(block), *_body(block), r"\bottomrule\end{tabular}}\par\medskip"]
    return [*lines, r"\end{table*}"]


def _head(table: Table) -> list[str]:
    widths = [max(letters, _TITLE_LETTERS) for letters in _letters(table)]
    titles = (
        _stacked(title, width, "b") for title, width in zip(table.header, widths, strict=True)
    )
    return [r"\toprule", " & ".join(titles) + r" \\", r"\midrule"]


def _body(table: Table) -> Iterator[str]:
    for row in table.rows:
        cells = (
            _stacked(cell, _CELL_LETTERS, "t")
            if isinstance(cell, str)
            else _written(cell, _latex_text, r"\textbf{{{}}}")
            for cell in row
        )
        yield " & ".join(cells) + r" \\"


def _stacked(text: str, width: int, alignment: str) -> str:
    """The text, on several lines if it is wider than that many letters."""
    lines = list(map(_latex_text, _lines(text, width)))
    if len(lines) == 1:
        return lines[0]
    return rf"\begin{{tabular}}[{alignment}]{{@{{}}l@{{}}}}" + r"\\".join(lines) + r"\end{tabular}"


def _lines(text: str, width: int) -> list[str]:
    """Breaks a text at spaces only, so that a name can be read and searched for whole."""
    return textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False) or [""]


def _letters(table: Table) -> list[int]:
    """The width of each column, once long titles and texts are broken."""
    return [
        max(
            *map(len, _lines(title, _TITLE_LETTERS)),
            *(
                len(line)
                for row in table.rows
                for line in _lines(_written(row[place], str, "{}"), _CELL_LETTERS)
            ),
            0,
        )
        for place, title in enumerate(table.header)
    ]


def _height(table: Table) -> int:
    """Returns a table's height in lines of text, with the rules and the gap below."""
    head = max(len(_lines(title, _TITLE_LETTERS)) for title in table.header)
    return head + sum(map(_row_height, table.rows)) + 2


def _row_height(row: Sequence[Cell]) -> int:
    return max(len(_lines(cell, _CELL_LETTERS)) if isinstance(cell, str) else 1 for cell in row)


def _latex_text(text: str) -> str:
    """Escapes a text for LaTeX, and parts doubled hyphens, commas and quotes, which would join."""
    return re.sub(r"([-,'])(?=\1)", r"\1{}", " ".join(text.split()).translate(_LATEX))


def _written(cell: Cell, escape: Callable[[str], str], bold: str) -> str:
    if isinstance(cell, str):
        return escape(cell)
    text = escape(f"{cell} (paper {cell.paper})" if cell.paper else str(cell))
    return bold.format(text) if cell.is_best else text


def _notes(table: Table, paper_note: str) -> str:
    return f"{table.reading} {paper_note}" if table.cites_paper else table.reading
