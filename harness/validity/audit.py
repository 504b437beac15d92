"""`rulekeep.audit`: checks a suite or a grid before any money is spent on it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from statistics import fmean
from typing import NamedTuple, Unpack

from rulekeep.api import choose, for_each_history
from rulekeep.config.keywords import GridKeywords, PathLike
from rulekeep.runs.builders import Builders
from rulekeep.runs.selection import Selection, SuiteLike, select
from rulekeep.tasks.dials import REQUESTS
from rulekeep.tasks.latent.rouge import Rouge
from rulekeep.tasks.live import is_live
from rulekeep.tasks.spec import Spec
from rulekeep.validity.examine import History, examine_history, examine_stored
from rulekeep.validity.findings import Breach
from rulekeep.validity.learners import Learned, Learners
from rulekeep.validity.rates import Rate
from rulekeep.validity.rebuilds import Recipe, cell_name, rebuilt_elsewhere


class Group(NamedTuple):
    """The cells whose rates are pooled."""

    domain: str
    task: str


class Audit:
    """What an audit found. `ok` is false if there is any breach."""

    def __init__(self, selection: Selection) -> None:
        self.selection = selection
        self.episodes = 0
        self.requests = 0
        """More than `episodes` if some are live."""
        self.checked = Counter[str]()
        """How many requests each check was made of."""
        self.breaches: list[Breach] = []
        self.rates: dict[Group, dict[str, Rate]] = defaultdict(dict)
        """By group and built-in model. A shortcut has none where it is simply the right method."""
        self.learned: list[Learned] = []
        """The trained guesser and the best fixed position, where there were enough episodes."""
        self._learners = Learners()
        self._by_cell: dict[tuple[str, str], Rate] = {}
        self._rouges: dict[Group, list[Rouge]] = defaultdict(list)
        self._fingerprints: list[tuple[Recipe, str]] = []

    @property
    def ok(self) -> bool:
        return not self.breaches

    @property
    def rouge(self) -> dict[Group, Rouge]:
        """For latent episodes, the mean precision of a question against its needle."""
        return {group: Rouge(*map(fmean, zip(*each, strict=True))) for group, each in self._rouges.items()}

    def add(self, history: History) -> None:
        spec = history.recipe.spec
        group, cell = _group(spec), cell_name(spec)
        live = is_live(spec)
        self.episodes += 1 if live else len(history.episodes)
        for number, episode in enumerate(history.episodes, 1):
            self.requests += 1
            self.checked.update(episode.findings.made)
            where = str(history.recipe) + f", request {number}" * live
            self.breaches += [Breach(*breach, where) for breach in episode.findings.breaches.items()]
            for (model, limit), passed in episode.passed.items():
                self.rates[group].setdefault(model, Rate(limit)).add(history.pair, passed)
                if limit is not None:
                    self._by_cell.setdefault((cell, model), Rate(limit)).add(history.pair, passed)
            self.checked["shortcuts"] += any(limit is not None for _, limit in episode.passed)
            self._learners.add(cell, history.pair, episode.batch, episode.places)
            if episode.rouge:
                self._rouges[group].append(episode.rouge)
        if history.fingerprint:
            self._fingerprints.append((history.recipe, history.fingerprint))

    def conclude(self) -> None:
        """The checks that need every episode to have been seen."""
        self.breaches += self._shortcuts()
        self.learned = list(self._learners.results())
        self.breaches += [Breach("shortcuts", one.fault, one.where) for one in self.learned if one.fault]
        if not self._fingerprints:
            return
        again = rebuilt_elsewhere(self.selection.registry, [recipe for recipe, _ in self._fingerprints])
        for (recipe, first), second in zip(self._fingerprints, again, strict=True):
            self.checked["reproducible"] += recipe.queries * REQUESTS.of(recipe.spec)
            if first != second:
                example = "another process, with another hash seed, builds another episode"
                self.breaches.append(Breach("reproducible", example, str(recipe)))

    def _shortcuts(self) -> Iterator[Breach]:
        """Pooled, and then cell by cell, so that many sound cells cannot hide a weak one."""
        pooled = [(" ".join(g), m, rate, 1) for g, rates in self.rates.items() for m, rate in rates.items()]
        cells = len({cell for cell, _ in self._by_cell})
        single = [(cell, model, rate, cells) for (cell, model), rate in self._by_cell.items()]
        reported = set()
        for where, model, rate, comparisons in (*single, *pooled):
            counts = model, rate.passed, rate.tried
            if rate.limit is not None and rate.standing(comparisons) == "breach" and counts not in reported:
                reported.add(counts)
                example = f"builtin/{model} passes {rate.passed:,} of {rate.tried:,}, above {rate.limit:.0%}"
                yield Breach("shortcuts", example, where)


def audit(
    suite: SuiteLike = None,
    *,
    episodes: PathLike | None = None,
    progress: Callable[[int, int], None] | None = None,
    **settings: Unpack[GridKeywords],
) -> Audit:
    """Audit the episodes that `generate` would give, or the `episodes` of a file or a run.

    `progress` is told the histories done, and in all.
    """
    workers = settings.get("workers")
    if episodes:
        selection = select(suite, {**settings, "episodes": episodes, "workers": None})
        histories = _stored_histories(selection, workers)
    else:
        selection = choose(suite, settings)
        histories = for_each_history(selection, examine_history, workers)
    result, total = Audit(selection), sum(selection.samples[cell] for cell in selection.cells)
    for done, history in enumerate(histories, 1):
        result.add(history)
        if progress:
            progress(done, total)
    result.conclude()
    return result


def _stored_histories(selection: Selection, workers: int | None) -> Iterator[History]:
    source, queries = selection.source, range(selection.suite.queries)
    assert source
    calls = (
        source.read(cell, at, queries) for cell in selection.cells for at in range(selection.samples[cell])
    )
    with Builders(selection.registry, workers) as builders:
        yield from builders.map(examine_stored, calls)


def _group(spec: Spec) -> Group:
    """Cells are pooled only if they set a model the same bound."""
    if spec.domain == "latent":
        rivals = [f"({spec.options['rivals']} rivals)"] if "rivals" in spec.options else []
        return Group(spec.domain, " ".join([str(spec.options.get("variant", "latent")), *rivals]))
    spoken = spec.domain == "fs" and spec.form in ("text", "completion")
    domain = spec.domain + " as text" * spoken + " with latent cues" * (spec.cue == "latent")
    return Group(domain, "zero-example" if spec.condition == "zero-example" else spec.task)
