"""Tables as LaTeX and as Markdown."""

import re

from hubspoke.display.table import Number, Table
from hubspoke.report.table_files import latex, markdown

LONG = "laion/CLIP-ViT-H-14-frozen-xlm-roberta-large-laion5B-s13B-b90k"


def test_a_wide_or_long_table_is_cut_for_latex_and_loses_no_cell():
    rows = [[LONG, *(Number(f"{n}.{k:02}", "[10.0, 90.0]") for k in range(12))] for n in range(50)]
    text = latex(Table("t", "Title", "", ["model", *(f"set {k}" for k in range(12))], rows), "")
    assert sorted(re.findall(r"(\d+\.\d\d) ", text)) == sorted(c.value for r in rows for c in r[1:])
    for part in text.split(r"\begin{table*}")[1:]:
        assert part.count(r"\resizebox") == 1
        assert part.count(r"\\") < 40
    assert text.count(r"\caption") == 1


def test_latex_breaks_a_sentence_but_never_a_name():
    sentence = "a prompt that is far too long for one line of a cell"
    text = latex(Table("t", "Title", "", ["model", LONG], [[LONG, sentence]]), "")
    assert text.count(LONG) == 2
    assert sentence not in text
    assert sentence in text.replace(r"\\", " ")


def test_text_is_escaped_in_latex_and_markdown():
    row = ["[red] <b> $x$ 5% a_b --\\", Number("1.0", "[0.5, 1.5]", "2.0")]
    table = Table("t", "Table 2. Title", "Reading.", ["name", "value"], [row])
    escaped = r"{[}red{]} \textless{}b\textgreater{} \$x\$ 5\% a\_b -{}-\textbackslash{}"
    assert rf"{escaped} & 1.0 {{[}}0.5, 1.5{{]}} (paper 2.0) \\" in latex(table, "Note.")
    assert r"\caption{Title. Reading. Note.}" in latex(table, "Note.")
    assert r"| [red] \<b> \$x\$ 5% a_b --\\ | 1.0 [0.5, 1.5] (paper 2.0) |" in markdown(table, "")
