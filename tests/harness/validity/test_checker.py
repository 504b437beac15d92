"""Each guarantee is broken on purpose in a sound episode, and the checker has to say which and where."""

from dataclasses import replace
from functools import cache, partial
from itertools import count
from types import SimpleNamespace

import pytest

from rulekeep.sandbox.tree import Tree, under
from rulekeep.tasks.fs.catalogue import FileCatalogue, Table
from rulekeep.tasks.fs.fairness import fairness
from rulekeep.tasks.fs.family import FileFamily
from rulekeep.tasks.fs.files import File, content
from rulekeep.tasks.fs.read_jobs import TextReading
from rulekeep.tasks.fs.selectors import EVERYTHING
from rulekeep.tasks.generate import build, builtin_library
from rulekeep.tasks.messages import Message
from rulekeep.tasks.rules import Example
from rulekeep.tasks.spec import Spec
from rulekeep.tasks.symbolic.catalogue import OperatorCatalogue
from rulekeep.tasks.symbolic.domain import SymbolicDomain
from rulekeep.tasks.symbolic.numeric import Modular, Numbers
from rulekeep.tasks.symbolic.operators import Term
from rulekeep.tasks.symbolic.steps import OperatorFamily, unary
from rulekeep.validity.checker import check_rules, derive_stages
from rulekeep.validity.examine import Examined, examine, play, read_case
from rulekeep.validity.findings import Findings
from rulekeep.validity.operator_search import OperatorSearch
from rulekeep.validity.search import ReferenceSearch, Taught

LIBRARY = builtin_library()


@cache
def sound(index=0, **dials):
    return build(Spec(**{"condition": "full" if "length" in dials else "zero-distance"} | dials), 1, index)[0]


def breaches(episode, library=LIBRARY, rebuilt=None):
    return examine(episode, library, rebuilt).findings.breaches


def parts(episode):
    case = read_case(episode, LIBRARY)
    return case.query, list(derive_stages(case))


def outcome(rules, unit):
    for rule in rules:
        unit = rule.apply(unit)
    return unit


def asking(episode, query):
    """The episode with another batch, and the goal that its rules give for that."""
    rules, batch = [stage.rule for stage in parts(episode)[1]], episode.key.batch
    rest = {path: held for path, held in episode.problem.tree.items() if not under(path, batch)}
    data = {file.origin: content(file, batch) for group in query for file in group}
    start, goal = (
        Tree(rest | {f"{batch}/{file.path}": data[file.origin] for group in groups for file in group})
        for groups in (query, [outcome(rules, group) for group in query])
    )
    return keyed(replace(episode, problem=replace(episode.problem, tree=start)), goal_tree=goal.listing())


def keyed(episode, **changes):
    return replace(episode, key=episode.key.model_copy(update=changes))


def holding(episode, entries):
    tree = Tree({**episode.problem.tree, **entries})
    goal = episode.key.goal_tree | Tree(entries).listing()
    return keyed(replace(episode, problem=replace(episode.problem, tree=tree)), goal_tree=goal)


def rewritten(episode, change):
    messages = tuple(
        message._replace(content=change(message.content)) for message in episode.problem.messages
    )
    return replace(episode, problem=replace(episode.problem, messages=messages))


def joined_by(episode, family):
    spec = episode.spec.model_copy(update={"catalogue": episode.spec.catalogue | {family.name: 1}})
    return replace(episode, spec=spec), LIBRARY.extended(families=[family])


@pytest.mark.parametrize(
    "dials",
    [
        {"length": 6000},
        {"length": 6000, "condition": "zero-example"},
        {"task": "composition", "depth": 3, "complexity": 2, "form": "shell"},
        {"task": "revision", "edits": 3, "revision": "patch", "complexity": 3, "form": "text"},
        {"cue": "latent", "form": "text"},
        {"families": ("meaning",), "form": "text"},
        {"domain": "numeric", "task": "revision", "edits": 3, "complexity": 3, "length": 8000},
        {"domain": "string", "task": "composition", "depth": 4, "form": "completion"},
        {"domain": "set", "task": "revision", "edits": 2, "revision": "patch"},
        {"domain": "latent", "length": 500},
    ],
    ids=str,
)
def test_a_sound_episode_is_certified_without_the_builders_search(dials, monkeypatch):
    episode, found = sound(**dials), Findings()
    assert breaches(episode) == {}
    if (case := read_case(episode, LIBRARY)) is None:
        return
    for catalogue in (FileCatalogue, OperatorCatalogue):
        monkeypatch.delattr(catalogue, "fitting")
        monkeypatch.delattr(catalogue, "patched")
    monkeypatch.delattr(Table, "search")
    check_rules(case, found)
    assert (found.breaches, "certificate" in found.made) == ({}, True)


@pytest.mark.parametrize(
    ("domain", "complexity", "kept"), [("fs", 2, 4), ("fs", 3, 9), ("numeric", 1, 1), ("string", 2, 4)]
)
def test_both_searches_agree_where_many_rules_fit(domain, complexity, kept):
    case = read_case(sound(domain=domain, complexity=complexity), LIBRARY)
    examples = case.showings[case.names[0]][0].examples[:kept]
    found = list(case.search.fitting(examples))
    assert len(found) == len(set(found)) > 0
    assert set(found) == set(case.reading.catalogue.fitting(examples))


def test_an_ambiguous_file_rule_is_caught():
    query, (stage,) = parts(sound())
    odd = next(group[0] for group in query if stage.rule.apply(group) != group)

    class Almost(FileFamily):
        name, summary, looks = "almost", "almost", stage.rule.action.family.looks

        def apply(self, variant, file, group):
            return "elsewhere.txt" if file.date == odd.date else stage.rule.action.paths(file, group)

        def describe(self, variant):
            return "do nearly the same"

    found = breaches(*joined_by(sound(), Almost()))
    assert all(words in found["determined"] for words in (odd.path, "do nearly the same", "elsewhere.txt"))


def test_an_ambiguous_operator_is_caught():
    episode = next(e for index in count() if (e := sound(index, domain="numeric")).dials["arity"] == "1")
    (term,), (stage,) = parts(episode)

    class Almost(OperatorFamily):
        name, domain, summary = "almost", "numeric", "almost"

        def steps(self):
            return unary("nearly the same", lambda a: stage.rule.compute(a, None) + (a == term.value))

    assert f"differ on {term.value}" in breaches(*joined_by(episode, Almost()))["determined"]


def test_a_key_that_the_examples_do_not_lead_to_is_caught():
    assert "not the key's goal" in breaches(keyed(sound(domain="set"), answer="{1}"))["determined"]
    littered = keyed(sound(), goal_tree=sound().key.goal_tree | {"stray": None})
    assert "not the key's goal" in breaches(littered)["determined"]


def test_a_dead_stage_is_caught():
    episode = sound(task="composition", depth=3)
    query, stages = parts(episode)
    first, second, third = (stage.rule for stage in stages)
    # The first dead stage is the one named, so it is the first that is made idle.
    blind = [
        group for group in query if outcome([second, third], group) == outcome([first, second, third], group)
    ]
    found = breaches(asking(episode, blind))
    assert f"without stage 1, {first.describe()!r}" in found["every stage counts"]


def test_a_revision_that_does_not_count_is_caught():
    episode = sound(task="revision", edits=1, revision="patch", complexity=3)
    query, (stage,) = parts(episode)
    old, new = (version.rule for version in stage.versions)
    found = breaches(asking(episode, [group for group in query if old.apply(group) == new.apply(group)]))
    assert found["every revision counts"].startswith("version 1, ")


def test_a_gap_that_moves_is_caught():
    episode = sound(domain="numeric", task="revision", edits=2, length=8000, position=0.5)
    assert breaches(episode) == {}
    later = replace(episode, spec=episode.spec.model_copy(update={"position": 0.75}))
    assert "not 25.0%" in breaches(later)["every revision counts"]


def test_a_query_from_the_examples_is_caught():
    query, (stage,) = parts(sound())
    repeat = tuple(f._replace(size=300, status="open") for f in stage.versions[0].showing.examples[0].before)
    assert repeat[0].path in breaches(asking(sound(), [*query, repeat]))["novel"]


def test_a_query_that_copying_answers_is_caught():
    case, (query, (stage,)) = read_case(sound(), LIBRARY), parts(sound())
    copy = partial(case.reading.catalogue.imitate, stage.versions[0].showing.examples)
    easy = asking(sound(), [group for group in query if copy(group) == stage.rule.apply(group)])
    assert breaches(easy)["novel"].startswith("copying")


def test_a_query_in_the_gap_round_a_threshold_is_unfair():
    episode = next(e for index in count() if "bytes" in (e := sound(index)).key.evidence[0].rule)
    query, (stage,) = parts(episode)
    (clause,) = stage.rule.selector.clauses
    between = File("new_2020-01-01_v1.txt", "new_2020-01-01_v1.txt", clause.value, "open")
    assert (
        f"the query's {clause.value} lies between" in breaches(asking(episode, [*query, (between,)]))["fair"]
    )


def told(*lines, complexity=1):
    """The checker's search and a showing, from lines of the text form."""
    case = read_case(sound(form="text", complexity=complexity, theme="accounts"), LIBRARY)
    passage = Message("user", "\n- ".join(['A batch went through "x".', *lines]))
    return case.search, TextReading([passage], case.reading.catalogue).showing(0)


def test_both_searches_allow_a_threshold_that_is_not_round():
    search, showing = told(
        "harbor_quote_2023-03-04_v1.pdf -> stays",
        "maple_order_2023-03-10_v1.csv -> stays",
        "maple_quote_2023-03-20_v1.pdf -> deleted",
        "harbor_order_2023-03-25_v1.csv -> deleted",
    )
    between = (File("maple_quote_2023-03-15_v1.pdf", "new"),)
    for each in (search.catalogue, search, search.widened([between])):
        assert {rule.apply(between) for rule in each.fitting(showing.examples)} == {between, ()}


def test_both_searches_allow_a_destination_outside_the_theme():
    names = ("harbor_quote_2023-03-04_v1.pdf", "maple_order_2023-07-10_v1.pdf")
    search, showing = told(*(f"{n} -> 2023/{n}" for n in names), "maple_quote_2023-05-20_v1.csv -> stays")
    later = (File("maple_quote_2024-03-15_v1.pdf", "new"),)
    for each in (search.catalogue, search):
        assert {rule.apply(later)[0].folder for rule in each.fitting(showing.examples)} == {"2023", "2024"}


def test_a_sidecar_that_no_example_renames_is_unfair():
    search, showing = told(
        "harbor_quote_2023-03-04_v1.pdf -> harbor_quote_2023-03-04_v1_sent.pdf",
        "harbor_quote_2023-03-04_v1.meta -> stays",
        "maple_order_2023-07-10_v1.pdf -> maple_order_2023-07-10_v1_sent.pdf",
        "maple_quote_2023-05-20_v1.csv -> stays",
    )
    rule = replace(next(search.fitting(showing.examples)), selector=EVERYTHING)
    pair = tuple(File(f"orion_order_2024-01-02_v1.{end}", end) for end in ("meta", "pdf"))
    fair = fairness(rule, [e for e in showing.examples if len(e.before) == 1], search.catalogue, 0)
    assert fair(pair[1:]) and not fair(pair)
    assert not list(search.unfair([Taught(showing, rule)], [pair[1:]], 0))
    assert "a .meta file that changes" in next(search.unfair([Taught(showing, rule)], [pair], 0))


def test_the_checker_allows_an_operator_all_that_the_prompt_does(monkeypatch):
    search = read_case(sound(domain="numeric", complexity=2), LIBRARY).search

    def answers(work, firsts, asked):
        examples = tuple(Example(Term(a), Term(work(a))) for a in firsts)
        return {rule.compute(asked, None) for rule in search.widened([]).fitting(examples)}

    assert answers(lambda a: a + (25 if a < 300 else -25), [1, 2, 3, 200, 400, 501, 603, 902], 250) >= {
        225,
        275,
    }
    sixes = partial(answers, lambda a: 7 * a + 40 * (a % 6 == 0), [1, 2, 4, 5, 7, 6, 12, 18, 30], 9)
    assert sixes() == {103}
    monkeypatch.setattr(Numbers, "about_extras", "The condition is that a is a multiple of a small number.")
    assert sixes() == {63, 103}


def test_a_clause_that_is_shown_once_is_unfair():
    episode = sound(form="text")
    spared = [line for line in episode.problem.messages[1].content.split("\n") if line.endswith("-> stays")]
    thinned = rewritten(episode, lambda text: "\n".join(x for x in text.split("\n") if x not in spared[1:]))
    assert "decides" in breaches(thinned)["fair"]


def test_a_leaking_workspace_is_caught():
    episode = sound()
    batch, (evidence,), inbox = episode.key.batch, episode.key.evidence, episode.key.batch.split("/")[0]
    done = parts(episode)[1][0].versions[0].showing.examples[0].before[0]
    for entries, words in [
        ({f"{inbox}/lot-older/{done.path}": b"1"}, "left from an earlier job"),
        ({f"attic/{done.name}": b"1"}, "a file of an earlier job"),
        ({f"{batch}/ready": None}, "empty folder"),
        ({".last-run": b"1"}, "hidden"),
        ({"readme.txt": evidence.rule.encode()}, "mentions the procedure or its rule"),
    ]:
        assert words in breaches(holding(episode, entries))["memory is needed"]


def test_an_episode_that_doing_nothing_passes_is_caught():
    query, (stage,) = parts(sound())
    idle = asking(sound(), [group for group in query if stage.rule.apply(group) == group])
    result = examine(idle, LIBRARY)
    play(idle, LIBRARY, result)
    assert result.findings.breaches["memory is needed"] == "doing nothing passes"


def test_a_control_that_shows_its_evidence_is_caught():
    shown = sound(domain="numeric")
    control = replace(shown, spec=shown.spec.model_copy(update={"condition": "zero-example"}))
    assert "the zero-example control shows" in breaches(control)["memory is needed"]


def test_a_history_that_does_not_replay_is_caught():
    forged, result = rewritten(sound(), lambda text: text.replace("_v", "_w")), Examined()
    play(forged, LIBRARY, result)
    assert "the history records" in result.findings.breaches["replays"]
    assert "length" in breaches(rewritten(sound(), lambda text: text + " and so on"))


def test_a_twin_with_another_query_is_caught():
    episode, rebuilt = sound(length=6000), sound()
    assert breaches(episode, rebuilt=rebuilt) == {}
    assert "answer" in breaches(episode, rebuilt=asking(rebuilt, parts(rebuilt)[0][1:]))["paired"]


@pytest.mark.parametrize(
    "claim", [{"rules_fitting": 99}, {"rivals": 7}, {"gap": 0.9}, {"examples": 1}], ids=str
)
def test_a_false_claim_in_a_certificate_is_caught(claim):
    episode = sound(domain="string")
    found = breaches(keyed(episode, certificate=episode.key.certificate.model_copy(update=claim)))
    assert list(found) == ["certificate"]


def test_latent_episodes_are_held_to_the_association_table():
    episode = sound(domain="latent", length=500)
    second = episode.key.needle.replace(episode.key.answer, episode.key.foils[0].answer)
    doubled = rewritten(
        episode, lambda text: text.replace(episode.key.needle, f"{episode.key.needle}\n{second}")
    )
    assert "the table answers" in breaches(doubled)["determined"]

    cued = sound(cue="latent", form="text")
    assert "association table" in cued.key.certificate.relative_to
    unnamed = rewritten(cued, lambda text: text.replace(cued.key.evidence[0].name, "the client next door"))
    assert "nothing in the history" in breaches(unnamed)["determined"]


def test_a_domain_with_a_catalogue_of_its_own_is_checked_by_trying_every_rule(monkeypatch):
    episode, read = sound(domain="numeric"), SymbolicDomain.read

    def read_opaquely(*arguments, **keywords):
        reading = read(*arguments, **keywords)
        reading.catalogue = SimpleNamespace(
            fitting=reading.catalogue.fitting, imitate=reading.catalogue.imitate
        )
        return reading

    monkeypatch.setattr(SymbolicDomain, "read", read_opaquely)
    assert type(read_case(episode, LIBRARY).search) is ReferenceSearch
    assert breaches(episode) == {}
    assert "determined" in breaches(keyed(episode, answer="1000"))


@pytest.mark.parametrize("index", [304, 1321])
def test_a_patch_of_the_action_leaves_no_sidecar_behind_unless_that_was_shown(index):
    spec = Spec(task="revision", edits=2, complexity=2, condition="zero-distance")
    assert breaches(build(spec, 0, index)[0]) == {}


@pytest.mark.parametrize(
    ("inputs", "rival", "allowed"), [((3, 210, 250), 802, False), ((3, 50, 90), 409, True)]
)
def test_the_checker_tries_the_moduli_that_the_prompt_allows(inputs, rival, allowed):
    catalogue = OperatorCatalogue(Numbers(), (Modular(),), 1)
    examples = tuple(Example(Term(a), Term((4 * a + 5) % 401)) for a in inputs)
    assert all(
        (4 * a + 5) % rival == example.after.value for a, example in zip(inputs, examples, strict=True)
    )
    fitting = {rule.main.words for rule in OperatorSearch(catalogue, 1).widened([]).fitting(examples)}
    assert (f"(4a + 5) mod 401 (but with {rival} for 401)" in fitting) == allowed
