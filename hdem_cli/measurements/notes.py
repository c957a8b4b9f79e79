"""What the reader did to the input, for the run's summary and report."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd


def first_few(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


@dataclass
class Notes:
    lines: list[str] = field(default_factory=list)
    counts: Counter[tuple[str, str]] = field(default_factory=Counter)  # by channel (or file) and reason

    def count(self, reason: str, channels: Iterable[str], counts: Iterable[int]) -> None:
        for channel, count in zip(channels, counts, strict=True):
            if count:
                self.counts[channel, reason] += int(count)

    def include(self, other: "Notes", renamed: Mapping[str, str]) -> None:
        self.lines += other.lines
        for (channel, reason), count in other.counts.items():
            self.counts[renamed.get(channel, channel), reason] += count

    def list_channels(self, what: str, names: Sequence[str]) -> None:
        if names:
            self.lines.append(f"{what}: {first_few(names, 8)}")

    def table(self) -> pd.DataFrame:
        """How many readings of each channel were dropped or treated as missing, and why."""
        return pd.DataFrame(
            [(*key, count) for key, count in self.counts.items()], columns=["channel", "reason", "count"]
        )

    def summary(self) -> list[str]:
        """The lines, then one for each reason with its worst channels."""
        by_reason = defaultdict(list)
        for (channel, reason), count in self.counts.most_common():
            by_reason[reason].append(f"{channel} ({count:,})")
        return self.lines + [f"{reason.capitalize()}: {first_few(names)}" for reason, names in by_reason.items()]
