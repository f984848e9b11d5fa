import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from hubspoke.models.generative.distinct_tokens import each_token_once

ROW = st.tuples(st.lists(st.integers(0, 2), min_size=1, max_size=6), st.integers(0, 1))


class Causal(nn.Module):
    """Each state depends on the row's past, and on its tokens so far in their order."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.words, self.inner, self.of_row = nn.Embedding(3, 4), nn.Linear(4, 4), nn.Linear(1, 4)

    def forward(self, ids, pasts):
        states = self.words(ids).cumsum(1).sin().cumsum(1) + self.of_row(pasts[:, None])[:, None]
        return self.inner(states)


@given(st.lists(ROW, min_size=1, max_size=6))
def test_each_distinct_start_is_multiplied_once_and_gets_its_plain_state(batch):
    (rows, pasts), model, multiplied = zip(*batch, strict=True), Causal(), []
    ids = nn.utils.rnn.pad_sequence(list(map(torch.tensor, rows)), batch_first=True)
    inputs = ids, torch.tensor(pasts, dtype=torch.float32)
    plain, product = model(*inputs), model.inner.forward
    model.inner.forward = lambda x: multiplied.append(x[..., 0].numel()) or product(x)
    with each_token_once(model, rows, pasts):
        found = model(*inputs)
    for number, row in enumerate(rows):
        torch.testing.assert_close(found[number, : len(row)], plain[number, : len(row)])
    starts = {(past, *row[: end + 1]) for row, past in batch for end in range(len(row))}
    assert multiplied == [len(starts)]
    assert torch.equal(model(*inputs), plain)
