import pytest

from rulekeep.report.latent import effective_length, latent_series, pair_scores
from rulekeep.store.result import Result
from support.needles import latent_spec

LENGTHS = (1000, 2000, 4000, 8000, 16_000, 32_000)
CELLS = {str(n): latent_spec(n) for n in (250, 500, *LENGTHS)} | {"hard": latent_spec(250, only=["a"])}


def rows(needle, length, marks, hops=1, depth=0.0, sweep="depth", **changes):
    dials = {"needle": needle, "hops": hops, "order": "default", "needle_depth": depth, "sweep": sweep}
    dials |= {"variant": changes.pop("variant", "latent"), "rivals": 4, "haystack": "prose"}
    common = {"model": "m", "scaffold": "full", "cell": str(length), "domain": "latent", "task": "retention"}
    common |= {"condition": "full", "form": "text", "length": length, "tokens": length, "dials": dials}
    common |= {"episode": "e", "pair": "p", "history": "h", "metrics": {"contains": True}}
    return [
        Result(
            **common | {"index": i, "status": "passed" if mark else "failed", "strict": bool(mark)} | changes
        )
        for i, mark in enumerate(marks)
    ]


@pytest.mark.parametrize(
    ("base", "scores", "published"),
    [
        (97.0, (95.6, 95.2, 91.7, 87.5, 84.9, 79.8), 16_000),
        (99.3, (98.1, 98.0, 95.7, 89.2, 81.6, 69.7), 8000),
        (97.3, (94.2, 87.4, 81.5, 72.1, 59.5, 42.7), 2000),
        (90.9, (77.0, 73.5, 66.3, 39.5, 21.3, 7.4), None),
    ],
    ids=["GPT-4.1", "GPT-4o", "Llama 3.3 70B", "Command R+"],
)
def test_effective_length_is_as_published(base, scores, published):
    assert effective_length(base, dict(zip(LENGTHS, scores, strict=True))) == published


def test_effective_length_is_the_largest_strictly_above():
    assert effective_length(1, {1000: 0.9, 2000: 0.5, 4000: 0.9, 8000: 0.85}) == 4000


def test_base_is_the_mean_of_each_pairs_best_and_each_subset_has_its_own():
    results = [
        *rows("a", 250, [1, 1]) + rows("a", 500, [0, 0]) + rows("a", 2000, [1, 1]),
        *rows("b", 250, [0, 0], hops=2) + rows("b", 500, [1, 0], hops=2) + rows("b", 2000, [0, 0], hops=2),
    ]
    [series] = latent_series(iter(results), CELLS)
    assert {name: (s.base, s.effective) for name, s in series.subsets.items()} == {
        "all": (0.75, None),
        "one hop": (1, 2000),
        "two hops": (0.5, 500),
    }
    whole = series.subsets["all"]
    assert whole.normalised == pytest.approx({250: 2 / 3, 500: 1 / 3, 2000: 2 / 3})
    assert whole.rough and whole.scored[250] == 4
    assert (series.metrics[250]["strict"], series.metrics[250]["contains"], series.metrics[250]["EM"]) == (
        0.5,
        1,
        0,
    )


def test_without_a_short_length_there_is_no_base():
    whole = latent_series(rows("a", 8000, [1]), CELLS)[0].subsets["all"]
    assert (whole.base, whole.effective, whole.normalised) == (None, None, {})


def test_controls_errors_other_arms_and_other_cells_are_not_pooled():
    results = (
        rows("a", 250, [1])
        + rows("a", 250, [0], condition="zero-example")
        + rows("a", 250, [0], status="error")
    )
    results += rows("a", 250, [0], model="other") + rows("a", 250, [0], cell="hard")
    found = [(s.model, s.settings.get("only"), s.subsets["all"].base) for s in latent_series(results, CELLS)]
    assert found == [("m", None, 1), ("other", None, 0), ("m", "a", 0)]


def test_depth_curves_come_raw_and_smoothed():
    results = [row for step in range(6) for row in rows("a", 4000, [step == 0], depth=step / 5)]
    curve = latent_series(results, CELLS)[0].depths[4000]
    assert [(point.place, point.raw) for point in curve] == [(0, 1), *((s / 5, 0) for s in range(1, 6))]
    assert [point.smoothed for point in curve] == pytest.approx([1 / 3, 1 / 4, 1 / 5, 0, 0, 0])
    [tail] = latent_series(rows("a", 4000, [1], depth=0.99, sweep="last-2k"), CELLS)
    assert tail.depths[4000][0].place == 40


def test_pairs_rank_worst_first_with_each_cell_weighing_the_same():
    results = rows("a", 250, [1] * 9) + rows("a", 8000, [0]) + rows("b", 250, [1, 1, 0, 1])
    results += rows("b", 250, [0] * 9, variant="direct")
    assert list(pair_scores(results).items()) == [("a", (0.5, 10)), ("b", (0.75, 4))]


def test_a_length_with_fewer_pairs_is_held_to_the_base_of_those():
    results = rows("easy", 250, [1, 1]) + rows("hard", 250, [1, 0]) + rows("hard", 2000, [1, 0])
    whole = latent_series(results, CELLS)[0].subsets["all"]
    assert (whole.base, whole.normalised[2000], whole.effective) == (0.75, 1, 2000)


@pytest.mark.parametrize(("repeats", "rough"), [({}, False), ({"index": 0}, True)])
def test_trials_are_not_further_placements(repeats, rough):
    results = [row for length in (250, 500) for row in rows("a", length, [1] * 26, **repeats)]
    assert latent_series(results, CELLS)[0].subsets["all"].rough is rough


def test_two_lists_of_needles_of_one_size_are_told_apart():
    cells = {name: latent_spec(250, only=list(name)) for name in ("ab", "ac")}
    one, other = latent_series([row for name in cells for row in rows("a", 250, [1], cell=name)], cells)
    assert one.settings["only"] != other.settings["only"]
