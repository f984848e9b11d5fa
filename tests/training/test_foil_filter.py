import numpy as np
import polars as pl

from hubspoke.training.foil_filter import filter_swaps, log_odds

USUAL = {"on a sofa": "cat", "on a lead": "dog"}


def swaps(photos=6000):
    """Four times in five, the context has its usual animal."""
    rng = np.random.default_rng(0)
    rows = []
    for photo in map(str, range(photos)):
        after = rng.choice(list(USUAL))
        true, foil = sorted(USUAL.values(), key=lambda word: word != USUAL[after])
        if rng.random() < 0.2:
            true, foil = foil, true
        split = "train" if int(photo) % 2 else "test"
        rows.append((photo, split, true, foil, "a ", str(after), "singular"))
    columns = ["cluster", "split", "true_word", "foil_word", "before", "after", "number"]
    return pl.DataFrame(rows, schema=columns, orient="row")


def blind_score(frame):
    test = frame.filter(split="test")
    return (test["after"].replace_strict(USUAL) == test["true_word"]).mean()


def test_context_no_longer_gives_the_kept_foils_away():
    possible = swaps()
    kept = filter_swaps(possible, seed=0)
    assert blind_score(possible) > 0.78
    assert 0.46 < blind_score(kept) < 0.54
    assert 0.36 < len(kept) / 6000 < 0.44


def test_the_filter_learns_nothing_from_test_photos():
    before = swaps(600)
    held_out = (before["split"] == "test").to_numpy()
    changed = held_out & (np.arange(600) > 20)
    after = before.with_columns(
        after=pl.when(pl.Series(changed)).then(pl.lit("on a lead")).otherwise("after")
    )
    np.testing.assert_allclose(
        log_odds(before, seed=0)[~changed], log_odds(after, seed=0)[~changed], atol=1e-9
    )
