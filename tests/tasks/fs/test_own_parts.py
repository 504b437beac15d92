"""Conditions and themes from plug-ins, and the errors for parts that can never be shown."""

import runpy
from dataclasses import replace
from pathlib import Path
from unicodedata import normalize

import pytest

from rulekeep import NUMBER, File, FileCondition, FileFamily, InputError, OperatorFamily, Plugin, Spec, unary
from rulekeep.plugins import load_registry
from rulekeep.tasks.fs.script import is_plain
from rulekeep.tasks.fs.themes import CHINESE
from rulekeep.tasks.generate import resolve
from rulekeep.testing import CapabilityContract, FamilyContract, ThemeContract
from rulekeep.validity.checker import derive_stages
from rulekeep.validity.examine import examine, read_case
from support.episodes import episode, worked

EXAMPLES = Path(__file__).parents[3] / "examples"
BAKERY = runpy.run_path(str(EXAMPLES / "bakery.py"))["BAKERY"]
CONDITIONS = runpy.run_path(str(EXAMPLES / "conditions.py"))


def library_of(**parts):
    return load_registry([Plugin(**parts)]).library


class Brief:
    cells, samples = (
        ({"task": "revision", "edits": 1, "revision": "patch", "complexity": 3}, {"form": "text"}),
        1,
    )
    test_another_process_builds_the_same = None


class TestMentions(Brief, FamilyContract):
    family = CONDITIONS["Mentions"]()


class TestAccompanied(Brief, FamilyContract):
    family = CONDITIONS["Accompanied"]()


class TestBakery(Brief, ThemeContract):
    theme = BAKERY


class TestChinese(Brief, ThemeContract):
    theme = CHINESE


class TestRelapse(Brief, CapabilityContract):
    capability, cells = runpy.run_path(str(EXAMPLES / "relapse.py"))["Relapse"](), ({},)


def test_a_job_reads_the_text_that_its_condition_rests_on():
    library = library_of(families=[TestMentions.family])
    built = episode(library=library, families=["mentions"])
    (stage,) = derive_stages(read_case(built, library))
    assert [clause.attribute for clause in stage.rule.selector.clauses] == ["mentions"]
    notes = [message for message in built.problem.messages if "\nNote: About a" in message.content]
    assert len(notes) == sum(len(example.before) for example in stage.versions[0].showing.examples)
    assert TestMentions.family.summary in built.problem.prefix.content


@pytest.mark.parametrize(
    ("stem", "words"),
    [
        ("加急_华星_发票_v2", {"加急", "华星", "发票", "v"}),
        ("Crème Brûlée_reçu", {"crème", "brûlée", "crème brûlée", "reçu"}),
        ("किताब_रसीद", {"किताब", "रसीद"}),
    ],
)
def test_words_are_found_in_any_script(stem, words):
    assert File(f"{stem}.pdf", "").words == words
    assert is_plain(f"à traiter/{stem}.pdf")


@pytest.mark.parametrize(
    "path", ["a/ b", "a /b", "a  b", "a + b", "a -> b", "a;b", "a\u00a0b", ".é", "é/../a"]
)
def test_some_paths_are_not_plain(path):
    assert not is_plain(path)


def test_a_theme_whose_letters_change_in_capitals_is_sound():
    german = replace(BAKERY, subjects=["straße", "größe", "maß", "fuß", "gruß", "\u0131l\u0131k"])
    library = library_of(themes=[german])
    built = episode(library=library, theme=german.name, task="composition", depth=3, length=12_000)
    assert examine(built, library).findings.breaches == {}
    assert worked(built, library=library).status == "passed"


def test_the_id_follows_a_themes_words_but_not_their_spelling():
    def built(**changes):
        return episode(library=library_of(themes=[replace(BAKERY, **changes)]), theme=BAKERY.name)

    respelt = built(name="Boulangerie", kinds=tuple(normalize("NFD", kind.title()) for kind in BAKERY.kinds))
    assert (respelt.id, respelt.digest) == (built().id, built().digest)
    assert built(prefixes=["vieux", "neuf"]).id != respelt.id
    with pytest.raises(InputError, match="before its words changed"):
        resolve(respelt.spec, library_of(themes=[replace(BAKERY, prefixes=["vieux", "neuf"])]))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"kinds": ["a", "b"]}, "`kinds` needs 6 to 40"),
        ({"kinds": "a b c d e f"}, "`kinds` must be a list"),
        ({"suffixes": ["mie", "relu"]}, "'mie' is in two parts"),
        ({"statuses": ["a", "b", "c/d"]}, "'c/d' in `statuses` must be letters"),
        ({"inbox": "长" * 17}, "48 bytes"),
        ({"team": "an accounts office"}, "share a name or a team"),
    ],
)
def test_a_bad_theme_is_refused_as_it_loads(changes, words):
    with pytest.raises(InputError, match=words):
        library_of(themes=[replace(BAKERY, **changes)])


def test_a_trace_takes_the_chinese_theme_unless_it_needs_an_alphabet():
    built = episode(task="trace", theme="chinese", dials={"moves": "bulk"})
    assert examine(built, library_of()).findings.breaches == {}
    with pytest.raises(InputError, match="alphabetical order"):
        episode(task="trace", theme="chinese", dials={"moves": "coupled"})


class Shelve(FileFamily):
    name, summary = "mine", "shelve them"

    def apply(self, variant, file, group):
        return file.moved("shelf")

    def describe(self, variant):
        return "shelve them"


class Large(FileCondition):
    name, summary, looks = "mine", "the size", ("size",)

    def holds(self, variant, file):
        return (file.size or 0) > 500

    def describe(self, variant):
        return "are large"


class Steps(OperatorFamily):
    name, domain, summary = "mine", "numeric", "Steps."


@pytest.mark.parametrize(
    ("base", "members", "words"),
    [
        (Shelve, {"variants": lambda s, theme: []}, r"variants\(accounts\) gives no variants"),
        (Shelve, {"variants": lambda s, theme: [["a"]]}, r"variants.* must be hashable"),
        (Shelve, {"apply": lambda s, v, f, g: f.path}, r"apply\(None, '.*_v\d.*'\) leaves it as it is"),
        (Shelve, {"apply": lambda s, v, f, g: None}, r"apply\(None, '.*'\) raises TypeError"),
        (Shelve, {"apply": lambda s, v, f, g: f"../{f.name}"}, r"apply.* gives '\.\./.*not a plain path"),
        (Shelve, {"apply": lambda s, v, f, g: f"a/b/c/d/e/{f.name}"}, r"apply.*more than 4 folders deep"),
        (Shelve, {"apply": lambda s, v, f, g: "latest.pdf"}, r"apply.*the name 'latest.pdf', as for"),
        (Shelve, {"apply": lambda s, v, f, g: f.moved(str(f.size))}, r"apply.*`looks` does not list"),
        (Shelve, {"apply": lambda s, v, f, g: f.moved(NUMBER)}, r"apply.*`gives_numbers = True`"),
        (Shelve, {"clear": lambda s, v, f, g: None}, r"clear\(None, '.*'\) is False"),
        (Shelve, {"branch_taken": lambda s, v, f, g: "only"}, r"branch_taken.* is 'only' for every file"),
        (
            Shelve,
            {"branch_taken": lambda s, v, f, g: f.date},
            r"branch_taken.* gives \d+ cases, such as '202",
        ),
        (
            Shelve,
            {"log_lines": lambda s, v, f, g: {"a.txt": f.name}},
            r"log_lines.*'a.txt'.*`log_files` lists",
        ),
        (
            Shelve,
            {"log_files": {"a.txt": ""}, "log_lines": lambda s, v, f, g: {"a.txt": "x"}},
            r"log_lines.*with the stem",
        ),
        (
            Shelve,
            {"on_arrival": lambda s, g, t, r: (*g, g[0].beside("x.txt"))},
            r"on_arrival.*lacks the date",
        ),
        (
            Shelve,
            {"on_arrival": lambda s, g, t, r: (g[0].saying("Hi"),)},
            r"on_arrival.*does not list 'text'",
        ),
        (Shelve, {"relatives": "version"}, r"relatives must be 'versions' or"),
        (Shelve, {"branch_taken": lambda s, v, f, g: f.version > 4}, r"branch_taken.* must give text"),
        (Shelve, {"log_files": ["a.txt"]}, r"log_files must map each name"),
        (Shelve, {"log_files": {"../a.txt": "Heading"}}, r"log_files lists '\.\./a.txt'"),
        (Shelve, {"log_files": {"shelf": "Heading"}}, r"apply.*where the log 'shelf' lies"),
        (
            Shelve,
            {"log_files": {"a.txt": ""}, "log_lines": lambda s, v, f, g: {"a.txt": f.name + " {1}"}},
            r"log_lines.*would be taken for a number",
        ),
        (Large, {"describe": lambda s, v: None}, r"describe\(''\) must give text"),
        (Shelve, {"looks": "size"}, r"looks must be a tuple"),
        (Large, {"holds": lambda s, v, f: f.size > 5000}, r"holds\('', '.*'\) is False, as for"),
        (Large, {"looks": ()}, r"holds.*`looks` does not list"),
        (Steps, {"steps": lambda s: unary("a", lambda a: a)}, r"steps gives 'a', which makes (\d+) of \1"),
        (
            Steps,
            {"steps": lambda s: unary("a / 0", lambda a: a // 0)},
            r"steps.*raises ZeroDivisionError on \d",
        ),
    ],
)
def test_a_part_that_can_never_be_shown_names_its_method_and_a_counter_example(base, members, words):
    part = type("Mine", (base,), members)()
    with pytest.raises(InputError, match=rf"^No episode can be built: Mine\.{words}"):
        resolve(Spec(domain=part.domain, families=["mine"], length=8000), library_of(families=[part]))
