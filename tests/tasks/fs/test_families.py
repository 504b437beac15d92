import pytest

from rulekeep.tasks.fs.domain import FileDomain
from rulekeep.tasks.fs.family import Action, FileRule
from rulekeep.tasks.fs.files import File
from rulekeep.tasks.fs.selectors import EVERYTHING, Clause, selector
from rulekeep.tasks.fs.themes import THEMES
from support.episodes import episode, worked

FAMILIES = {family.name: family for family in FileDomain.families}
NAME = "new_oak_2024-03-18_v2.pdf"


def outcome(family, variant, *paths, picks=EVERYTHING):
    group = tuple(sorted(File(path, path) for path in paths))
    return [file.path for file in FileRule(picks, Action(FAMILIES[family], variant)).apply(group)]


@pytest.mark.parametrize(
    ("family", "variant", "after"),
    [
        ("route", "z", [f"z/{NAME}"]),
        ("nest", "z", [f"a/b/z/{NAME}"]),
        ("mirror", "z", [f"z/a/b/{NAME}"]),
        ("flatten", "up", [f"a/{NAME}"]),
        ("flatten", "join", [f"a_b_{NAME}"]),
        ("rename-folder", ("a", "z"), [f"z/b/{NAME}"]),
        ("archive", "archive/{year}/{month}", [f"archive/2024/03/{NAME}"]),
        ("add-affix", ("suffix", "ok"), ["a/b/new_oak_2024-03-18_v2_ok.pdf"]),
        ("strip-affix", ("prefix", "new"), ["a/b/oak_2024-03-18_v2.pdf"]),
        ("case", "upper", ["a/b/NEW_OAK_2024-03-18_V2.pdf"]),
        ("extension", "txt", ["a/b/new_oak_2024-03-18_v2.txt"]),
        ("reorder", "put the date first", ["a/b/2024-03-18_new_oak_v2.pdf"]),
        ("renumber", "pad the version to three digits", ["a/b/new_oak_2024-03-18_v002.pdf"]),
        ("copy", "z", [f"a/b/{NAME}", f"z/{NAME}"]),
        ("delete", None, []),
    ],
)
def test_what_each_family_does_to_a_file(family, variant, after):
    assert outcome(family, variant, f"a/b/{NAME}") == after


def test_grouping_names_the_folder_after_a_part_of_the_name():
    variants = FAMILIES["group"].variants(next(iter(THEMES.values())))
    by_extension = [variant for variant in variants if variant.part == "extension"]
    assert [outcome("group", each, f"a/{NAME}") for each in by_extension] == [
        [f"pdf/{NAME}"],
        [f"a/pdf/{NAME}"],
    ]


def test_the_newest_version_is_the_highest_number_not_the_last_in_order():
    assert outcome("keep-newest", "old", "a_v9.pdf", "a_v10.pdf") == ["a_v10.pdf", "old/a_v9.pdf"]


def test_a_companion_goes_by_its_partner():
    pdf = selector(True, [Clause("extension", "pdf")])
    assert outcome("companion", "z", "a.pdf", "a.meta", picks=pdf) == ["z/a.meta", "z/a.pdf"]
    assert outcome("companion", "z", "a.txt", "a.meta", picks=pdf) == ["a.meta", "a.txt"]


@pytest.mark.parametrize(("number", "family"), list(enumerate(FAMILIES)))
def test_each_family_replays_and_is_solved(number, family):
    built = episode(families=[family], complexity=1 + number % 3, theme=list(THEMES)[number % len(THEMES)])
    assert built.dials["family"] == family
    assert worked(built).status == "passed"
