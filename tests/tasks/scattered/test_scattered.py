"""Scattered evidence: what it builds, what passes it, and that the audit notices when it is spoilt."""

from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import pytest

from rulekeep import InputError
from rulekeep.agents.builtin.models import builtin_model
from rulekeep.agents.scaffolds.lookup import Files, Retrieval
from rulekeep.agents.scaffolds.plain import Full, Window
from rulekeep.agents.scaffolds.written import Notes, Summary
from rulekeep.environment import Environment
from rulekeep.plugins import load_registry
from rulekeep.tasks.errors import TooShort
from rulekeep.tasks.generate import build, builtin_library, minimum_length, resolve
from rulekeep.tasks.messages import Message
from rulekeep.tasks.rules import Example, Showing
from rulekeep.tasks.scattered.entries import Job, Retraction, Trade, read_announcement, read_entries
from rulekeep.tasks.scattered.ledger import Ledger, read_state
from rulekeep.tasks.scattered.notation import Notation, notation_for
from rulekeep.tasks.scattered.wording import RETRACTIONS, TRADES
from rulekeep.tasks.spec import Spec
from rulekeep.validity.examine import examine, examine_history

LIBRARY = builtin_library()
SCATTERED = {"evidence": "scattered"}


def spec(**settings):
    condition = "full" if "length" in settings else "zero-distance"
    return Spec(**{"dials": SCATTERED, "condition": condition} | settings)


@cache
def episode(**settings):
    return build(spec(**settings), 3, 1)[0]


def verdict(built, model="solver", scaffold=None):
    program = builtin_model(model, LIBRARY.domain(built.spec.domain), LIBRARY.catalogue(built.spec))
    with Environment(built) as environment:
        return environment.play(program, scaffold or Full()).judge()


def reader(built):
    families = LIBRARY.catalogue(built.spec)
    return partial(LIBRARY.domain(built.spec.domain).read, tools=built.problem.tools, families=families)


def entries(built):
    return list(read_entries(built.problem.messages, reader(built)))


def without(built, spans):
    gone = {number for span in spans for number in span}
    # Blanked, so that the key's places still hold.
    kept = [Message("user", "Hm.") if n in gone else m for n, m in enumerate(built.problem.messages)]
    return replace(built, problem=replace(built.problem, messages=tuple(kept)))


@pytest.mark.parametrize(
    "settings",
    [
        {"length": 24_000},
        {"form": "text", "task": "composition", "depth": 2, "length": 16_000},
        {"domain": "string", "task": "revision", "edits": 2, "revision": "patch", "length": 14_000},
        {"domain": "set", "form": "completion", "position": 0.5, "length": 20_000},
        {"domain": "numeric", "condition": "zero-example", "length": 7000},
    ],
    ids=str,
)
def test_the_audit_finds_no_breach(settings):
    (result,) = examine_history(LIBRARY, resolve(spec(**settings)), 3, 1, 1).episodes
    assert result.findings.breaches == {}
    shown = settings.get("condition") != "zero-example"
    assert ("search is not enough" in result.findings.made) == shown
    assert [baseline.model for baseline, passed in result.passed.items() if passed] == ["solver"] * shown


def test_a_plug_ins_capability_is_scattered_too():
    library = load_registry([str(Path(__file__).parents[3] / "examples" / "relapse.py")]).library
    (built,) = build(spec(domain="set", task="relapse"), 3, 1, library)
    found = examine(built, library).findings
    assert found.breaches == {}
    assert {"returns", "a small memory is enough"} <= found.made


def test_block_evidence_keeps_its_ids():
    plain = resolve(Spec(length=8000))
    assert resolve(Spec(length=8000, dials={"evidence": "block"}, layout_dials={"procedures": 9})) == plain
    assert "dials" not in plain.model_dump_json()


def test_the_prefix_allows_no_silent_change():
    for built in (episode(length=24_000), episode(domain="set")):
        prefix = built.problem.prefix.content
        assert "Names are traded" in prefix
        assert not any(words in prefix for words in ("latest showing", "without notice", "whether or not a"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cue": "latent"}, "Leave out --cue latent"),
        ({"task": "revision", "revision": "silent"}, "silent change"),
        ({"position": 1, "length": 9000}, "from 0.1 to 0.9"),
        ({"task": "composition", "depth": 5, "layout_dials": {"procedures": 8}}, "--procedures 12 or more"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        resolve(spec(**settings))


@pytest.mark.parametrize("task", ["retention", "revision"])
def test_the_stated_minimum_is_the_least_that_builds(task):
    least = minimum_length(spec(domain="set", task=task, length=1), 3, 1)
    with pytest.raises(TooShort, match=f"{least:,}"):
        episode(domain="set", task=task, length=least - 1)
    for length in (least, least + 150):
        assert length * 0.99 <= episode(domain="set", task=task, length=length).problem.tokens <= length


def test_a_longer_history_has_more_trades_and_the_same_state_and_answer():
    short, long = episode(domain="set", length=12_000), episode(domain="set", length=80_000)
    trades = [sum(isinstance(entry, Trade) for entry, _ in entries(built)) for built in (short, long)]
    assert trades[1] > 3 * trades[0]
    assert long.key.certificate.state_tokens < 1.3 * short.key.certificate.state_tokens
    assert (short.pair, short.key.goal) == (long.pair, long.key.goal)


@pytest.mark.parametrize("scaffold", [Summary, Notes, Window, Retrieval])
def test_a_small_memory_passes_where_search_and_the_last_pages_fail(scaffold):
    status = verdict(episode(length=60_000), scaffold=scaffold(budget=12_000)).status
    assert status == ("passed" if scaffold in (Summary, Notes) else "failed")


@pytest.mark.parametrize("scaffold", [Retrieval, Files])
def test_search_follows_the_trail_when_all_its_results_stay_in_view(scaffold):
    assert verdict(episode(domain="set"), scaffold=scaffold(budget=100_000)).status == "passed"


@pytest.mark.parametrize("model", ["one-search", "few-searches"])
def test_a_search_is_enough_for_block_evidence(model):
    assert verdict(build(Spec(length=8000), 3, 1)[0], model).status == "passed"


@pytest.mark.parametrize("scaffold", [Summary, Notes])
def test_a_memory_too_small_for_block_evidence_keeps_what_it_can(scaffold):
    (built,) = build(Spec(length=20_000, position=0.1, distractors={"lookalikes": 1}), 3, 1)
    assert verdict(built, scaffold=scaffold(budget=5000)).status == "passed"


def test_missing_the_last_trade_is_named():
    built = episode(domain="set")
    name = built.key.evidence[0].name
    last = [span for entry, span in entries(built) if isinstance(entry, Trade) and name in entry][-1]
    assert verdict(without(built, [last])).failure == "missed_trade"


def test_following_the_withdrawn_job_is_named():
    built = episode(domain="set")
    (foil,) = (foil for foil in built.key.foils if foil.kind == "kept_retracted")
    assert Retraction(int(foil.which.split()[1])) in [entry for entry, _ in entries(built)]
    with Environment(built) as environment:
        environment.reset()
        step = environment.step({"role": "assistant", "content": f"【Answer】 {foil.answer}"})
    assert (step.verdict.failure, step.verdict.failure_detail) == ("kept_retracted", foil.which)


@pytest.mark.parametrize("kind", [Trade, Retraction])
def test_the_answer_rests_on_the_announcements(kind):
    built = episode(domain="set")
    spoilt = without(built, [span for entry, span in entries(built) if isinstance(entry, kind)])
    assert "determined" in examine(spoilt, LIBRARY).findings.breaches


def test_the_audit_notices_a_name_at_work_after_its_last_trade():
    built = episode(domain="set")
    *history, request = built.problem.messages
    start, _ = built.key.evidence[0].jobs[-1]
    old = next(entry.showing.name for entry, span in entries(built) if span.start == start)
    job = history[start].content.partition("\n")[2].replace(old, built.key.evidence[0].name)
    messages = (*history, Message("user", f"Ticket 9999.\n{job}"), request)
    found = examine(replace(built, problem=replace(built.problem, messages=messages)), LIBRARY).findings
    assert "after its last trade" in found.breaches["search is not enough"]


@pytest.mark.parametrize("field", ["searches", "state_tokens", "depends_on"])
def test_the_audit_notices_a_wrong_figure(field):
    built = episode(domain="set")
    claim = built.key.certificate.model_copy(update={field: getattr(built.key.certificate, field) * 2})
    spoilt = replace(built, key=built.key.model_copy(update={"certificate": claim}))
    assert field in examine(spoilt, LIBRARY).findings.breaches["certificate"]


@pytest.mark.parametrize("settings", [{"length": 60_000}, {"domain": "set"}, {"domain": "string"}], ids=str)
def test_every_example_survives_being_written_down(settings):
    built = episode(**settings)
    notation = notation_for(reader(built)(built.problem.messages).catalogue)
    examples = [e for job, _ in entries(built) if isinstance(job, Job) for e in job.showing.examples]
    assert len(examples) > 50
    assert [notation.read(notation.write(example)) for example in examples] == examples


def test_a_ledger_keeps_only_what_still_counts():
    def job(ticket, name, *notice):
        return Job(ticket, Showing(name, [Example(ticket, "a\tb")], *notice))

    happened = [job(1, "a"), job(2, "a", "announced"), job(3, "b"), Trade("a", "b"), job(4, "b")]
    happened += [job(5, "b", "patch", "its end"), job(6, "a"), Retraction(4)]
    kept = list(read_state(Ledger(happened).text(Notation()), Notation()))
    assert kept == [job(2, "b"), job(5, "b", "patch", "its end"), job(3, "a"), job(6, "a")]


def test_every_wording_is_read_back():
    assert {read_announcement(wording.format("ab", "cd")) for wording in TRADES} == {Trade("ab", "cd")}
    assert {read_announcement(wording.format(7)) for wording in RETRACTIONS} == {Retraction(7)}


@pytest.mark.parametrize("index", [35, 53])
def test_patches_that_add_up_to_nothing_make_no_rival(index):
    (built,) = build(spec(task="revision", edits=3), 1, index)
    assert verdict(built).status == "passed"


def test_a_rule_that_no_job_can_get_wrong_makes_no_rival():
    (built,) = build(spec(domain="string", task="composition", depth=3, length=48_000), 2026, 8)
    assert verdict(built).status == "passed"
