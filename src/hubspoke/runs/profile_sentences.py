"""A model's profile in a few plain sentences."""

from collections.abc import Iterator, Sequence

from hubspoke.runs.names import GRADES, HAS_IT, LACKS_IT, PARTLY, listed
from hubspoke.runs.profile import Graded, Profile

_MOST_NAMED = 2
_ABILITIES = {
    "object": "name objects",
    "colour": "name colours",
    "binding": "bind an attribute to its object",
    "position": "tell where things are",
    "count": "count",
    "size": "compare sizes",
    "negation": "follow a negation",
    "relation": "follow a relation",
}
_DRAWN_ABILITIES = _ABILITIES | {"binding": "bind a colour to a shape"}
_OPENINGS = {HAS_IT: "It can", PARTLY: "It can only partly", LACKS_IT: "It cannot"}
_HOLDS = {HAS_IT: "it can", PARTLY: "it partly can", LACKS_IT: "it cannot"}
# A read-out that finds nothing does not show that the answer is absent, so none of these says so.
_LOSSES = {
    "join": ", though both its towers know the answer: the join loses it",
    "bias": ", though it can pair photos with captions: a liking for one of them hides that",
    "photo tower": ": a linear read-out does not find the answer in its photo tower",
    "text tower": ": a linear read-out does not find the answer in its text tower",
    "both towers": ": a linear read-out finds the answer in neither tower",
    "connector": ", though its photo tower knows the answer: the connector loses it",
    "language model": ", though the answer gets past its connector: the language model loses it",
    "answer": ", though its language model knows the answer: it does not say what it knows",
}
_BELIEFS = {
    "photo": "It believes the photo over {false}.",
    "text": "It believes {false} over the photo.",
    "mixed": "It sometimes believes {false} over the photo.",
    "distracted": "Even {harmless} upsets it.",
}
_WRITTEN = {"false": "a word written on the photo", "harmless": "harmless writing on the photo"}
_TOLD = {"false": "a false description", "harmless": "a harmless sentence in its prompt"}


def profile_sentences(profile: Profile, model: str) -> list[str]:
    """What a model can do, where it loses the rest, which input it believes, and any bias."""
    sentences = [*_skills(profile.grades_of(model)), belief(profile, model)]
    leans = profile.leans(model)
    for answer in ("yes", "no"):
        if sets := [lean.dataset for lean in leans if lean.answer == answer]:
            sentences.append(f"It leans to the answer \u201c{answer}\u201d on {_named(sets)}.")
    return list(filter(None, sentences))


def belief(profile: Profile, model: str) -> str:
    """The sentence on which input a model believes, or "" while that is open."""
    finding = profile.conflict(model)
    is_prompted = "scoring" in profile.stored.manifest["models"].get(model, {})
    sentence = _BELIEFS.get(finding.answer, "") if finding else ""
    return sentence.format(**_TOLD if is_prompted else _WRITTEN)


def _skills(grades: Sequence[Graded]) -> Iterator[str]:
    """Yields a sentence for each grade and place, each skill whose sets disagree, and the rest."""
    abilities: dict[tuple[str, str | None], list[str]] = {}
    disagreements, still_open = [], []
    for of_skill in _by_skill(grades):
        decided = [graded for graded in of_skill if graded.grade.answer in GRADES]
        if not decided:
            still_open.append(_ability(of_skill))
        elif len({graded.grade.answer for graded in decided}) > 1:
            disagreements.append(_disagreement(decided))
        else:
            places = {graded.place for graded in decided}
            is_whole = len(decided) == len(of_skill) or not decided[0].benchmark.skill
            alike = decided[0].grade.answer, places.pop() if len(places) == 1 else None
            where = "" if is_whole else f" (on {_sets(decided)})"
            abilities.setdefault(alike, []).append(_ability(decided) + where)
    for grade, place in sorted(abilities, key=lambda key: (GRADES.index(key[0]), not key[1])):
        things = listed(abilities[grade, place], last="or" if grade == LACKS_IT else "and")
        yield f"{_OPENINGS[grade]} {things}{_LOSSES.get(place or '', '')}."
    yield from disagreements
    if still_open:
        yield f"These items do not settle whether it can {listed(still_open, last='or')}."


def _by_skill(grades: Sequence[Graded]) -> list[list[Graded]]:
    """Groups the sets by skill. Sets that have no skill go together where their answers agree."""
    groups: dict[object, list[Graded]] = {}
    for graded in grades:
        answer = graded.grade.answer if graded.grade.answer in GRADES else None
        groups.setdefault(graded.benchmark.skill or (answer, graded.place), []).append(graded)
    return list(groups.values())


def _ability(grades: Sequence[Graded]) -> str:
    """What a model that has the skill of these sets can do, such as "name objects"."""
    if not (skill := grades[0].benchmark.skill):
        is_asked = all(graded.benchmark.asks != "caption" for graded in grades)
        return f"{'answer the questions' if is_asked else 'spot the foils'} of {_sets(grades)}"
    all_drawn = all(graded.benchmark.is_drawn for graded in grades)
    return (_DRAWN_ABILITIES if all_drawn else _ABILITIES).get(skill, f"judge {skill}")


def _disagreement(grades: Sequence[Graded]) -> str:
    clauses = [
        f"{_HOLDS[grade]} on {_sets(alike)}"
        for grade in GRADES
        if (alike := [graded for graded in grades if graded.grade.answer == grade])
    ]
    return f"The sets disagree on whether it can {_ability(grades)}: {'; '.join(clauses)}."


def _sets(grades: Sequence[Graded]) -> str:
    sets = [graded.benchmark for graded in grades]
    drawn = any(card.is_drawn for card in sets)
    others = [card.name for card in sets if not card.is_drawn]
    return listed([*["drawn scenes"] * drawn, *filter(None, [_named(others)])])


def _named(sets: Sequence[str]) -> str:
    return listed(sets) if len(sets) <= _MOST_NAMED else f"{len(sets)} sets"
