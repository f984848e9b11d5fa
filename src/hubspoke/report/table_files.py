"""A table as Markdown and as LaTeX, in which every text shows as typed."""

import re
from collections.abc import Callable, Sequence

from hubspoke.display.table import Cell, Number, Table

_MOST_FLOATING_ROWS = 40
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
        "`": r"\textasciigrave{}",
    }
)


def markdown_text(text: str) -> str:
    return re.sub(r"[\\|<*$`~&]|(?<![^\W_])_|\](?=[(\[])", r"\\\g<0>", " ".join(text.split()))


def markdown(table: Table, paper_note: str) -> str:
    def line(cells: Sequence[Cell]) -> str:
        return f"| {' | '.join(_written(cell, markdown_text) for cell in cells)} |\n"

    rule = "|" + " --- |" * len(table.header) + "\n"
    body = line(table.header) + rule + "".join(map(line, table.rows))
    title, notes = map(markdown_text, (table.title, _notes(table, paper_note)))
    return f"**{title}**\n\n{body}\n{notes}\n"


def latex(table: Table, paper_note: str) -> str:
    def line(cells: Sequence[Cell]) -> str:
        return " & ".join(_written(cell, _latex_text) for cell in cells) + r" \\"

    title = re.sub(r"^Table \d\. ", "", table.title)
    caption = rf"\caption{{{_latex_text(f'{title}. {_notes(table, paper_note)}')}}}"
    columns = f"{{{'l' * len(table.header)}}}"
    head, body = [r"\toprule", line(table.header), r"\midrule"], map(line, table.rows)
    if len(table.rows) > _MOST_FLOATING_ROWS:
        start = [r"\begin{longtable}" + columns, caption + r" \\", *head, r"\endfirsthead"]
        lines = [*start, *head, r"\endhead", *body, r"\bottomrule", r"\end{longtable}"]
    else:
        start = [r"\begin{table*}\centering\small", caption, _FIT, r"\begin{tabular}" + columns]
        lines = [*start, *head, *body, r"\bottomrule", r"\end{tabular}}", r"\end{table*}"]
    needs = r"% Needs \usepackage[T1]{fontenc} and \usepackage{booktabs,graphicx,longtable}."
    return "".join(f"{text}\n" for text in (needs, *lines))


def _latex_text(text: str) -> str:
    """Two hyphens, commas or quotes in a row would become one other sign."""
    return re.sub(r"([-,'])(?=\1)", r"\1{}", " ".join(text.split()).translate(_LATEX))


def _written(cell: Cell, escape: Callable[[str], str]) -> str:
    cited = f" (paper {cell.paper})" if isinstance(cell, Number) and cell.paper else ""
    return escape(f"{cell}{cited}")


def _notes(table: Table, paper_note: str) -> str:
    return f"{table.reading} {paper_note}" if table.cites_paper else table.reading
