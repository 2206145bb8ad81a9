"""Medians with their spread, and the table that holds them."""

import statistics
from dataclasses import dataclass


@dataclass
class Figure:
    """One line of the table. Its target is a `value` of at most `limit`, or at least `least`."""
    case: str
    value: float
    detail: str
    limit: float | None = None
    unit: str = ""
    least: float | None = None

    @property
    def verdict(self):
        if self.least is not None:
            return f"{'met' if self.value >= self.least else 'MISSED'} ({self.least}{self.unit})"
        if self.limit is None:
            return ""
        return f"{'met' if self.value <= self.limit else 'MISSED'} ({self.limit:.3g}{self.unit})"

    def __str__(self):
        return f"| {self.case} | {self.value:.3g}{self.unit} | {self.verdict} | {self.detail} |"


HEADING = "| Case | Result | Target | Medians ± half the interquartile range |\n|---|---|---|---|"


def spread(samples):
    low, _, high = statistics.quantiles(samples, n=4)
    return (high - low) / 2


def shown(samples, unit, digits=0):
    return f"{statistics.median(samples):,.{digits}f} ± {spread(samples):,.{digits}f} {unit}"


def ratio(case, ours, peers, peer_name, unit, limit=None, digits=0):
    return Figure(case, statistics.median(ours) / statistics.median(peers),
                  f"{shown(ours, unit, digits)}; {peer_name} {shown(peers, unit, digits)}", limit)


def interleaved(rounds, measures):
    """Takes each measure once a round, in an order that rotates, so drift favours none."""
    names = list(measures)
    samples = {name: [] for name in names}
    for turn in range(rounds):
        for name in names[turn % len(names):] + names[:turn % len(names)]:
            samples[name].append(measures[name]())
    return samples
