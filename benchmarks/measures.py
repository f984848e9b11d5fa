"""RSA beside rsatoolbox and scipy, and neighbour overlap beside scikit-learn."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

import hubspoke
from benchmarks.timing import Line, Timed, agree, alone, side_by_side

Space = NDArray[np.float32]


def related(count: int, items: int, dims: int) -> list[Space]:
    """Spaces that share a few directions, as models of the same items do."""
    rng = np.random.default_rng(0)
    shared = rng.standard_normal((items, 16), np.float32) / 4
    return [
        shared @ rng.standard_normal((16, dims), np.float32)
        + rng.standard_normal((items, dims), np.float32)
        for _ in range(count)
    ]


def rsa(repeats: int) -> Iterator[Line]:
    import rsatoolbox

    def peer() -> NDArray[np.float64]:
        # Correlation is the nearest that it has to cosine, and equals it on centred rows.
        sets = [rsatoolbox.data.Dataset(space) for space in spaces]
        rdms = rsatoolbox.rdm.calc_rdm(sets, method="correlation")
        return rsatoolbox.rdm.compare(rdms, rdms, method="spearman")

    spaces = [space - space.mean(axis=1, keepdims=True) for space in related(5, 5000, 1024)]
    hubspoke.rsa_matrix([space[:1100] for space in spaces])
    ours, theirs = side_by_side(partial(hubspoke.rsa_matrix, spaces), peer, repeats=repeats)
    agree(np.abs(ours.answer - theirs.answer).max(), 1e-5, "rsatoolbox and hubspoke")
    ratio = theirs.median / ours.median
    measured = f"{ours}; rsatoolbox {theirs}: {ratio:.1f} times"
    yield Line("RSA of five spaces, 5,000 x 1,024", measured, "25 times", ratio >= 25)

    hard = [
        spaces[0],
        spaces[1][np.arange(5000) % 2500],
        (spaces[2] > 3).astype(np.float32),
        np.vstack([-np.ones((1, 1024), np.float32), spaces[3][1:] + 45]),
        spaces[4] + 45,
    ]
    hard[2][:, 0] = ~hard[2].any(axis=1)
    (timed,) = side_by_side(partial(hubspoke.rsa_matrix, hard), repeats=repeats)
    error = np.abs(timed.answer - _scipy_rsa(hard)).max()
    work = "the same with repeated rows, binary rows, an outlier and a mean cosine of 0.999"
    yield Line(work, f"{timed}, off scipy by {error:.0e}", "within 1e-5", error <= 1e-5)


def _scipy_rsa(spaces: list[Space]) -> NDArray[np.float64]:
    from scipy.spatial.distance import squareform
    from scipy.stats import spearmanr

    units = (x / np.linalg.norm(x, axis=1, keepdims=True) for x in map(np.float64, spaces))
    return spearmanr([squareform(u @ u.T, checks=False).round(12) for u in units], axis=1)[0]


def large_rsa(repeats: int) -> Iterator[Line]:
    half, _ = alone(_timed_rsa, 25_000, repeats)
    whole, peak = alone(_timed_rsa, 50_000, repeats)
    agree(abs(whole.answer - half.answer), 0.01, "RSA of 25,000 and of 50,000 like items")
    growth = whole.median / half.median
    yield Line(
        "RSA of two spaces, 50,000 x 512",
        f"{whole} and {peak:.2f} GB: {growth:.2f} times the time for 25,000",
        "under 2 GB; 4 times, give or take 5%",
        peak < 2 and growth <= 4.2,
    )


def _timed_rsa(items: int, repeats: int) -> Timed:
    a, b = related(2, items, 512)
    hubspoke.rsa(a[:1100], b[:1100])
    return side_by_side(partial(hubspoke.rsa, a, b), repeats=repeats)[0]


def overlap(repeats: int) -> Iterator[Line]:
    runs = [[alone(_timed_overlap, peer) for peer in (False, True)] for _ in range(repeats)]
    ours, theirs = (
        Timed([timed.median for timed, _ in of_side], of_side[0][0].answer)
        for of_side in zip(*runs, strict=True)
    )
    agree(abs(ours.answer - theirs.answer), 1e-5, "scikit-learn and hubspoke")
    peak = max(run[0][1] for run in runs)
    yield Line(
        "neighbour overlap, 50,000 x 512",
        f"{ours} and {peak:.2f} GB; scikit-learn {theirs}",
        "no slower, under 2 GB",
        ours.median <= theirs.median and peak < 2,
    )


def _timed_overlap(peer: bool) -> Timed:
    a, b = related(2, 50_000, 512)
    measure = _scikit_learn_overlap if peer else hubspoke.neighbour_overlap
    measure(a[:700], b[:700])
    return side_by_side(partial(measure, a, b), repeats=1)[0]


def _scikit_learn_overlap(a: Space, b: Space) -> float:
    from sklearn.neighbors import NearestNeighbors

    finder = NearestNeighbors(n_neighbors=10, algorithm="brute", metric="cosine")
    first, second = (finder.fit(space).kneighbors(return_distance=False) for space in (a, b))
    return float((first[:, :, None] == second[:, None]).any(axis=2).mean())
