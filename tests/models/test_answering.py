"""Local weights pick a letter and write an answer as plain passes of the model would."""

import pytest
import torch
from pairings import IMAGES, assert_same

from hubspoke.data.sets.load import load_sets
from hubspoke.models.kinds import open_model
from hubspoke.models.source import ModelSource
from hubspoke.queries.query import Query

from tiny_generative import FAMILIES, log_probabilities, save_generative

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=FAMILIES)
def opened(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    model, processor = save_generative(request.param, folder, more_words="ABC")
    photos = [IMAGES[0], IMAGES[1], IMAGES[:2]][: 3 if processor.chat_template else 2]
    options = {"A": "a cat", "B": "a dog by a wall", "C": "cow", "answer": "B"}
    sets = {
        "choice": [{"image": photo, "question": "Is it red?"} | options for photo in photos],
        "open": [{"image": photo, "question": "a cat?", "answer": "dog"} for photo in photos],
    }
    items, audited = load_sets(sets).items, open_model(ModelSource("m", folder, False))
    audited.check(items, looks_inside=False)
    assert audited.info.takes_several_photos == (len(photos) == 3)
    return audited, items, photos, model, processor


@pytest.mark.parametrize("has_photo", [True, False])
def test_one_pass_gives_each_letter_said_at_once_or_after_the_word_answer(opened, has_photo):
    audited, items, photos, model, processor = opened
    rows, expected = items.rows_of("choice"), []
    showings = items.benchmarks["choice"].rows.filter(letter=0)
    for question, request in showings.select("question", "request").rows():
        shown = photos[question] if has_photo else None
        tokens, log_p = log_probabilities(model, processor, shown, request, "Answer: A")
        end = int(torch.nonzero(tokens == processor.tokenizer.eos_token_id)[-1])
        lead_in = log_p[end - 4, tokens[end - 3]] + log_p[end - 3, tokens[end - 2]]
        at_once = log_probabilities(model, processor, shown, request)[1][-1]
        either = torch.logaddexp(at_once, lead_in + log_p[end - 2])
        ids = [processor.tokenizer.convert_tokens_to_ids([n, f" {n}"]) for n in "ABC"]
        expected += either[torch.tensor(ids)].logsumexp(1).log_softmax(0).tolist()
    query = Query("", "score", rows if has_photo else None, rows)
    (work,) = audited.inputs(items, [query])
    assert len(work.inputs) == 3 * (len(photos) if has_photo else 1)
    assert_same(audited.compute(items, query)["score"][0], expected)


@pytest.mark.parametrize("has_photo", [True, False])
def test_an_answer_starts_with_the_likeliest_token(opened, has_photo):
    audited, items, photos, model, processor = opened
    rows = items.rows_of("open")
    query = Query("", "written", rows if has_photo else None, rows)
    written = audited.compute(items, query)["written"]
    for photo, request, answer in zip(photos, items.column("request")[rows], written, strict=True):
        last = log_probabilities(model, processor, photo if has_photo else None, request)[1][-1]
        first = processor.tokenizer.decode([last.argmax()], skip_special_tokens=True)
        assert answer.startswith(first.strip())
    assert any(written) or not has_photo
