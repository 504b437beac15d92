"""Counters, logs and branches: what they do, and that a wrong number, line or branch fails."""

import ast
import json
import os
import re
from dataclasses import replace
from pathlib import Path

import pytest

import rulekeep
from rulekeep.agents.builtin import models
from rulekeep.tasks.fs import effects, office, tool_form
from rulekeep.tasks.fs.effects import enact
from rulekeep.tasks.fs.family import Action, FileRule
from rulekeep.tasks.fs.files import File
from rulekeep.tasks.fs.journal import Journal
from rulekeep.tasks.fs.selectors import EVERYTHING
from rulekeep.tasks.generate import resolve
from rulekeep.tasks.library import builtin_library
from rulekeep.tasks.rules import Example, run_chain
from rulekeep.tasks.scattered.notation import notation_for
from rulekeep.validity.checker import derive_stages
from rulekeep.validity.examine import examine, examine_history, read_case
from support.episodes import episode, worked

LIBRARY = builtin_library()
OFFICE = ["sequence", "collision", "dispatch", "manifest"]
BAKERY = str(Path(__file__).parents[3] / "examples" / "bakery.py")
LATE, EARLY = "a_2024-05-01_v1.pdf", "in/b_2023-02-01_v1.csv"


def rule(family, variant):
    return FileRule(EVERYTHING, Action(LIBRARY.families[family], variant))


def done(rules, *groups, counters=()):
    journal = Journal()
    journal.counters = dict(counters)
    units = [tuple(sorted(File(path, path) for path in group)) for group in groups]
    files, lines = enact([run_chain(rules, unit) for unit in units], journal)
    return [file.path for file in files], lines


def test_numbers_go_by_date_and_each_stage_has_a_counter_of_its_own():
    rules = [rule("sequence", ("first field", "no")), rule("sequence", ("folder at the top", ""))]
    paths, _ = done(rules, [LATE, "a_2024-05-01_v2.pdf"], [EARLY], counters={"0": 41, "1": 900})
    assert paths == [
        "00901/no00042_b_2023-02-01_v1.csv",
        "00902/no00043_a_2024-05-01_v1.pdf",
        "00902/no00043_a_2024-05-01_v2.pdf",
    ]


def test_lines_go_by_stage_and_then_by_date_and_outlast_their_files():
    logged = [rule("manifest", (folder, "manifest.txt", "{new}")) for folder in "zy"]
    paths, lines = done([*logged, rule("delete", None)], [LATE], [EARLY])
    assert paths == []
    assert lines == {"manifest.txt": [f"z/{EARLY[3:]}", f"z/{LATE}", f"y/{EARLY[3:]}", f"y/{LATE}"]}


def test_a_stage_does_not_count_if_a_later_one_would_write_its_line():
    logged, unit = rule("manifest", ("z", "manifest.txt", "{name}")), (File(LATE, LATE),)
    assert logged.apply(unit, 0) == logged.apply(unit, 1) != run_chain([logged, logged], unit)


@pytest.mark.parametrize(
    ("way", "day", "after"),
    [
        ("skip", 9, {LATE: LATE, f"kept/{LATE}": f"kept/{LATE}"}),
        ("add _2", 9, {"kept/a_2024-05-01_v1_2.pdf": LATE, f"kept/{LATE}": f"kept/{LATE}"}),
        ("keep the newer", 9, {f"kept/{LATE}": LATE}),
        ("keep the newer", 1, {f"kept/{LATE}": f"kept/{LATE}"}),
    ],
)
def test_what_happens_where_the_name_is_taken(way, day, after):
    coming, there = File(LATE, LATE), File(f"kept/{LATE}", f"kept/{LATE}")
    group = (coming.saying(f"Edited 2025-01-0{day}."), there.saying("Edited 2025-01-05."))
    assert {file.path: file.origin for file in rule("collision", ("kept", way)).apply(group)} == after


def test_dispatch_treats_one_extension_apart():
    paths, _ = done([rule("dispatch", ("pdf", ("copy to spare/", "add the suffix _due")))], [LATE], [EARLY])
    assert paths == [LATE, "in/b_2023-02-01_v1_due.csv", f"spare/{LATE}"]


@pytest.mark.parametrize("name", OFFICE)
def test_each_is_short_uses_only_public_names_and_is_not_drawn_by_default(name):
    source = Path(office.__file__).with_name(f"{name}.py").read_text(encoding="utf-8")
    imports = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.ImportFrom)]
    ours = [node for node in imports if node.module.startswith("rulekeep")]
    assert [node.module for node in ours] == ["rulekeep"]
    assert {alias.name for alias in ours[0].names} <= {*rulekeep.__all__}
    assert len(source.splitlines()) <= 52
    assert name not in episode().spec.catalogue


@pytest.mark.parametrize("family", OFFICE)
@pytest.mark.parametrize("cell", [{"task": "composition", "depth": 2}, {"task": "revision", "edits": 2}])
def test_chains_and_revisions_are_sound_and_solved(family, cell):
    built = episode(families=[family], **cell)
    assert built.dials["family"] == family
    assert examine(built, LIBRARY).findings.breaches == {}
    assert worked(built).status == "passed"


def test_a_counter_goes_on_through_the_revisions_and_into_the_answer():
    built = episode(families=["sequence"], task="revision", edits=2, form="text")
    *jobs, _ = (message.content for message in built.problem.messages[1:])
    given = [sorted({int(n) for n in re.findall(r"\d{5}", text)}) for text in (*jobs, built.key.answer)]
    numbers = [number for job in given for number in job]
    assert len(given) == 4 and all(given)
    assert numbers == list(range(numbers[0], numbers[0] + len(numbers)))


def test_the_audit_notices_a_counter_that_starts_again(monkeypatch):
    monkeypatch.setattr(tool_form, "resume", lambda pasts: Journal())
    assert (
        "not the key's goal"
        in examine(episode(families=["sequence"]), LIBRARY).findings.breaches["determined"]
    )


def test_the_audit_notices_a_job_that_numbers_in_another_order(monkeypatch):
    monkeypatch.setattr(effects, "_date", lambda group: group[0].origin[::-1])
    assert "by date" in examine(episode(families=["sequence"]), LIBRARY).findings.breaches["determined"]


def test_the_audit_notices_a_branch_that_is_not_shown():
    case = read_case(episode(families=["dispatch"]), LIBRARY)
    (stage,) = derive_stages(case)
    taught, branch = stage.versions[0], stage.rule.action.variant[1][0]
    others = [e for e in taught.showing.examples if branch not in stage.rule.cases(e.before)]
    faults = case.search.unfair(
        [taught._replace(showing=replace(taught.showing, examples=others))], case.query, 0
    )
    assert f"the case {branch!r}" in next(faults)


def test_a_log_is_judged_by_its_contents():
    built = episode(families=["manifest"])
    solver = models.builtin_model("solver", LIBRARY.domain("fs"), LIBRARY.catalogue(built.spec))

    class Careless:
        def reply(self, request):
            reply = solver.reply(request)
            calls = [shortened(c) if c.name == "write_file" else c for c in reply.message.tool_calls]
            return replace(reply, message=reply.message._replace(tool_calls=tuple(calls)))

    def shortened(call):
        arguments = json.loads(call.arguments)
        lines = arguments["content"].splitlines(keepends=True)
        return call._replace(arguments=json.dumps(arguments | {"content": "".join(lines[:-1])}))

    with rulekeep.Environment(built) as environment:
        verdict = environment.play(Careless(), rulekeep.plugins.SCAFFOLDS["full"]()).judge()
    assert verdict.status == "failed" and 0.5 < verdict.credit < 1


@pytest.mark.parametrize("family", ["sequence", "collision", "manifest"])
def test_notes_keep_numbers_texts_and_lines(family):
    library = rulekeep.plugins.load_registry([BAKERY]).library
    case = read_case(episode(library=library, families=[family], theme="boulangerie"), library)
    notation = notation_for(case.reading.catalogue)
    for example in case.reading.showing(0).examples:
        again = notation.read(notation.write(example))
        assert (again, again.counter) == (Example(example.before, example.after), example.counter)


@pytest.mark.parametrize(
    ("settings", "flag"),
    [
        ({"dials": {"requests": 3}}, "--requests"),
        ({"dials": {"evidence": "scattered"}}, "--evidence"),
        ({"cue": "latent"}, "--cue"),
    ],
)
def test_a_counter_is_refused_where_it_could_not_be_followed(settings, flag):
    with pytest.raises(rulekeep.InputError, match=f"sequence.*Leave out {flag}"):
        episode(families=["sequence"], **settings)


@pytest.mark.slow
@pytest.mark.parametrize("family", OFFICE[1:])
@pytest.mark.parametrize("dials", [{"requests": 3}, {"evidence": "scattered"}])
def test_the_others_pass_the_audit_live_and_scattered(family, dials):
    spec = resolve(rulekeep.Spec(families=[family], condition="zero-distance", dials=dials))
    examined = examine_history(LIBRARY, spec, 1, 1, 1).episodes
    assert [each.findings.breaches for each in examined] == [{}] * dials.get("requests", 1)


@pytest.mark.slow
@pytest.mark.docker
@pytest.mark.parametrize("tools", ["files", "shell"])
def test_they_replay_and_are_solved_in_a_container_in_any_script(tools, tmp_path):
    run = rulekeep.run(
        plugins=[BAKERY],
        family="+".join(OFFICE),
        theme=["chinese", "boulangerie"],
        depth=4,
        length="20k",
        tools=tools,
        sandbox="docker",
        image=os.environ["RULEKEEP_IMAGE"],
        samples=1,
        seed=1,
        workers=1,
        out=tmp_path,
    )
    assert [result.status for result in run.results()] == ["passed"] * 2
