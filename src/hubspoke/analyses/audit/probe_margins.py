"""When a difference between two probes shows that there is no gain to speak of."""

from hubspoke.measures.intervals import Interval, Margins

SMALL_GAIN, FEWEST_ITEMS_FOR_NO = 0.1, 50
NO_RULE = (
    f'"No" means that the gain is under {100 * SMALL_GAIN:g} points, by its whole interval, on at '
    f"least {FEWEST_ITEMS_FOR_NO} items. A smaller gain, or one that a linear probe needs more "
    "items to find, may be there."
)


def for_probes(margins: Margins) -> Margins:
    """The same margins, but an interval that they leave open is a "no" if it ends under 10 points.

    A probe is fitted on the few items that it scores, so it would take thousands of them to bring
    an interval within the two points that other verdicts ask for.
    """
    wide = margins._replace(within=max(margins.within, SMALL_GAIN))

    class ForProbes(Margins):
        def side(self, bounds: Interval) -> int | None:
            if (side := margins.side(bounds)) is not None:
                return side
            return 0 if wide.side(Interval(0, bounds.high)) == 0 else None

    return ForProbes(*margins)
