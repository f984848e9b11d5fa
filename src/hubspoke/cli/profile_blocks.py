"""An audit's profile as the terminal prints it."""

from rich.text import Text

from hubspoke.cli.fitting import Block, lines_block, table_block
from hubspoke.report.descriptions import checkpoint_of
from hubspoke.report.profile_figure import other_scores
from hubspoke.report.summary import Summary
from hubspoke.runs.names import GRADES
from hubspoke.runs.profile import Graded, Profile, SetLine
from hubspoke.runs.profile_sentences import profile_sentences
from hubspoke.runs.verdicts import format_interval

_MOST_COLUMNS = 3


def profile_blocks(summary: Summary, profile: Profile) -> list[Block]:
    """The sentences for each model, the grades, what to change, and what each set tests."""
    stories = []
    for card in profile.models:
        checkpoint = checkpoint_of(summary.run, card.name)
        story = " ".join(profile_sentences(profile, card.name))
        stories.append(
            Text.assemble((card.name, "bold"), checkpoint and f" ({checkpoint})", ": ", story)
        )
    tests = [
        Text(f"{line.benchmark.name}: {line.benchmark.tests}", "dim")
        for line in profile.lines
        if line.benchmark.tests
    ]
    return [
        lines_block(stories, weight=0.5),
        _grades(profile)._replace(weight=0.5),
        lines_block(tests, is_spare=True),
        lines_block(_advice(profile)),
    ]


def _grades(profile: Profile) -> Block:
    names = [card.name for card in profile.models]
    if len(names) > _MOST_COLUMNS:
        return _by_model(profile)
    if len(names) > 1:
        rows = [[_label(line), *map(_in_brief, line.grades)] for line in profile.lines]
        return table_block(["skill; score in %", *names], rows)
    columns = {
        "skill": list(map(_label, profile.lines)),
        "grade": [graded.grade.answer for graded in profile.grades_of(*names)],
        "score, %": list(map(_score, profile.grades_of(*names))),
        "lost in": [g.lost.answer if g.lost else "" for g in profile.grades_of(*names)],
        "also": [_beside(line, *line.grades) for line in profile.lines],
    }
    columns = {title: cells for title, cells in columns.items() if any(cells)}
    return table_block(list(columns), list(zip(*columns.values(), strict=True)))


def _by_model(profile: Profile) -> Block:
    """A row for each model, since a column for each would not fit."""
    rows = []
    for card in profile.models:
        cells: dict[str, list[str]] = {grade: [] for grade in (*GRADES, "cannot tell")}
        for graded in profile.grades_of(card.name):
            cells.setdefault(graded.grade.answer, []).append(
                graded.benchmark.name.removeprefix("drawn/")
            )
        rows.append([card.name, *(", ".join(cells[g]) for g in (*GRADES, "cannot tell"))])
    return table_block(["model", *GRADES, "cannot tell"], rows)


def _label(line: SetLine) -> str:
    name = line.benchmark.name
    return (
        name
        if name.rpartition("/")[2] == line.title or name == line.title
        else f"{line.title}: {name}"
    )


def _score(graded: Graded) -> str:
    return format_interval(graded.score, digits=0) if graded.score else ""


def _in_brief(graded: Graded) -> str:
    return f"{graded.grade.answer} {_score(graded)}{f', {graded.place}' if graded.place else ''}"


def _beside(line: SetLine, graded: Graded) -> str:
    scores = [(title, row.value or 0) for title, row in other_scores(graded)]
    scores += [("best blind", line.blind)] if line.blind else []
    return ", ".join(f"{title} {100 * value:.0f}" for title, value in scores)


def _advice(profile: Profile) -> list[Text]:
    """Each piece of advice once, with the sets that it is for."""
    alike: dict[str, list[Graded]] = {}
    for line in profile.lines:
        for graded in line.grades:
            if graded.advice:
                alike.setdefault(graded.advice, []).append(graded)
    lines = []
    for advice, grades in sorted(alike.items(), key=lambda entry: not entry[1][0].place):
        whom = ", ".join(dict.fromkeys(graded.model for graded in grades))
        sets = ", ".join(dict.fromkeys(graded.benchmark.name for graded in grades))
        where = f"{whom} on {sets}" if len(profile.models) > 1 else sets
        aim = "To mend" if grades[0].place else "To settle"
        lines.append(Text.assemble((f"{aim} {where}:", "bold"), " ", advice))
    return lines
