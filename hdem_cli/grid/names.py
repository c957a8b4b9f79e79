"""Which bus or branch of a case a user's text means."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from hdem_cli.errors import InputError
from hdem_cli.measurements.headers import bus_label

_DECORATIONS = frozenset({"b", "bus", "node", "v", "volt", "kv"})
_BRANCH = re.compile(r"(?:(?:line|branch|transformer)\s+)?(?P<ends>.+?)(?:\s*(?::|\bckt\b)\s*(?P<circuit>\S+))?", re.I)


def _words(text: str) -> tuple[str, ...]:
    """Runs of letters and numbers: "Bus_012 (pu)" gives bus, 12, pu."""
    words = re.findall(r"\d+(?:\.\d+)?|(?:[^\W\d_]|\ufffd)+", text.casefold())
    return tuple(f"{float(word):.12g}" if word[0].isdecimal() else word for word in words)


def _plain(words: Iterable[str]) -> tuple[str, ...]:
    """Without decorations, and with accents masked, as a case that is not UTF-8 has lost them."""
    return tuple(word.encode("ascii", "replace").decode() for word in words if word not in _DECORATIONS)


class Directory:
    """Looks up buses, each given as its number, name and nominal kV."""

    def __init__(self, buses: Sequence[tuple[str, str, float]]) -> None:
        self._buses = buses
        self._by_number = {number: index for index, (number, _, _) in enumerate(buses)}

    @cached_property
    def _by_words(self) -> tuple[dict[tuple[str, ...], set[int]], dict[tuple[str, ...], set[int]]]:
        exact, loose = defaultdict(set), defaultdict(set)
        for index, (number, name, kv) in enumerate(self._buses):
            own, named, level = _words(number), _words(name), _words(f"{kv:g}")
            exact[named].add(index)
            for spelling in (named, named + level, own + named, own + named + level, named + own):
                loose[_plain(spelling)].add(index)
        return exact, loose

    def find(self, text: str) -> int | None:
        """The bus's position; None if the text fits no bus, or several."""
        if text in self._by_number:
            return self._by_number[text]
        found = self._match(text)
        return self._match(bus_label(text)) if found is None else found

    def _match(self, text: str) -> int | None:
        words = _words(text)
        plain, (exact, loose) = _plain(words), self._by_words
        numbered = self._by_number.get(plain[0]) if len(plain) == 1 else None
        named = exact.get(words, set()) if words else set()
        # A bare number is a bus number, but "Bus 2" is first of all the bus with that name.
        if numbered is not None and (words == plain or len(named) != 1):
            return numbered
        matches = named or (loose.get(plain, set()) if plain else set())
        return next(iter(matches)) if len(matches) == 1 else None

    def find_branches(self, text: str, labels: Sequence[str]) -> list[int]:
        """Positions among `labels`: of one branch, or of the windings of one three-winding transformer."""
        if text in labels:
            return [labels.index(text)]
        parts = _BRANCH.fullmatch(text.strip())
        ends = self._ends(parts["ends"]) if parts else None
        groups: dict[str, list[int]] = defaultdict(list)
        for index, label in enumerate(labels):
            buses, _, circuit = label.partition(":")
            if set(re.split("[-/]", buses)) == ends:
                groups[circuit.casefold()].append(index)
        if not parts or not groups:
            raise InputError(f"the case has no branch {text!r}; name one by its buses, as in {labels[0]}")
        wanted = (parts["circuit"] or "").casefold()
        if found := groups.get("") or groups.get(wanted):
            return found
        choices = ", ".join(labels[group[0]] for group in groups.values())
        raise InputError(f"branch {text!r} has several circuits; choose from {choices}")

    def _ends(self, text: str) -> set[str] | None:
        """The numbers of the buses that the text joins. A bus's name may itself hold a dash."""
        separators = list(re.finditer(r"[-\u2013]|\sto\s", text))
        halves = [[text[: cut.start()], text[cut.end() :]] for cut in separators]
        for names in (*halves, text.split("-")):
            found = [self.find(name.strip()) for name in names]
            if None not in found:
                return {self._buses[index][0] for index in found if index is not None}
        return None
