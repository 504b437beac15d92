import pytest

from rulekeep import InputError
from rulekeep.config.overrides import override
from rulekeep.config.suite import MAX_SUITE_BYTES, Suite, named_suites, read_suite
from rulekeep.runs.selection import select
from support.needles import needle_file

SUITE = """
samples = 4
length = ["8k", "1.5M"]

[[grid]]
task = "retention"

[[grid]]
task = "composition"
depth = [2, 3]
length = 64000
samples = 2

[[models]]
name = "openai/gpt-6-sol"
label = "quick"
thinking = "off"

[[models]]
name = "openai/gpt-6-sol"
label = "careful"
thinking = "high"
"""


@pytest.fixture
def write(tmp_path):
    def write(text, encoding="utf-8"):
        (path := tmp_path / "mine.toml").write_bytes(text.encode(encoding))
        return path

    return write


def shown(selection):
    return [(s.task, s.depth, s.length, selection.samples[cell]) for cell, s in selection.cells.items()]


def test_dials_at_the_top_are_the_defaults_of_each_grid(write):
    assert shown(select(write(SUITE), {})) == [
        ("retention", 1, 8000, 4),
        ("retention", 1, 1_500_000, 4),
        ("composition", 2, 64_000, 2),
        ("composition", 3, 64_000, 2),
    ]


def test_flags_override_every_grid_and_pick_models_by_label(write):
    selection = select(write(SUITE), {"length": "32K", "samples": "1", "depth": 7, "model": "careful"})
    assert shown(selection) == [("retention", 1, 32_000, 1), ("composition", 7, 32_000, 1)]
    assert [(model.label, model.thinking) for model in selection.suite.models] == [("careful", "high")]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_marks_line_ends_and_letter_case_make_no_difference(write, encoding):
    plain = read_suite(write(SUITE))
    odd = SUITE.replace("\n", "\r\n").replace("retention", "Retention").replace("depth ", "DEPTH\xa0")
    assert read_suite(write(odd, encoding)) == plain


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lenght = '8k'", r"Unknown setting 'lenght'\. Did you mean 'length'"),
        ("[[grid]]\n[[grid]]\ndepht = 2", r"grid\[2\]: Unknown setting 'depht'\. Did you mean 'depth'"),
        ("[[models]]\nname = 'openai/x'\nthinkng = 1", r"models\[1\]: .*Did you mean 'thinking'"),
        ("[container]\nmemory = 1", r"container: .*Did you mean 'memory_mb'"),
        ("task = 'retension'", r"task: Unknown task 'retension'\. Did you mean 'retention'"),
        ("max-cost = 20", "Give it as the flag --max-cost"),
        ("task = []", "task: The list is empty"),
        ("samples = 0", "samples: Input should be greater than or equal to 1"),
        ("length = '32,000'", "with no comma"),
        ("length = '21M'", "length: 21M is over the limit of 20,000,000"),
        ("depth = 201", "depth: 201 is over the limit of 200"),
        ("length = ", "is not valid TOML.*line 1|is not valid TOML.*end of document"),
        ("", "is empty"),
        ("format = 2", "format"),
        ("[[models]]\nname = 'openai/x'\n[[models]]\nname = 'openai/x'\nthinking = 'low'", "its own label"),
        ("#" * (MAX_SUITE_BYTES + 1), "over the limit"),
    ],
    ids=lambda value: value[:20],
)
def test_a_fault_is_named_with_its_file_and_field(write, text, message):
    with pytest.raises(InputError, match=rf"mine\.toml.*({message})"):
        read_suite(write(text))


@pytest.mark.parametrize(
    ("settings", "field", "values"),
    [
        ({"depth": "2,4"}, "task", ["composition"] * 2),
        ({"edits": 2}, "task", ["revision"]),
        ({"family": "route,copy+delete"}, "families", [("route",), ("copy", "delete")]),
        ({"distractors": "prose=3,chores=1"}, "distractors", [{"chores": 0.25, "prose": 0.75}]),
        ({"tools": "files,shell,none"}, "form", ["files", "shell", "text"]),
        ({"domain": "numeric", "mode": "chat,logprob"}, "form", ["text", "completion"]),
        ({"position": "0.1,0.9"}, "position", [0.1, 0.9]),
        ({"complexity": range(1, 3)}, "complexity", [1, 2]),
        ({"revision": "patch"}, "revision", ["patch"]),
        (
            {"domain": "latent", "variant": "direct", "options": {"hops": 1}},
            "options",
            [{"variant": "direct", "hops": 1}],
        ),
    ],
)
def test_each_flag_reaches_its_dial(settings, field, values):
    assert [getattr(spec, field) for spec in select(None, settings).cells.values()] == values


@pytest.mark.parametrize(
    "settings",
    [
        {"task": "retention", "depth": 9},
        {"domain": "numeric", "theme": "legal"},
        {"domain": "latent", "task": "revision"},
        {"domain": "latent", "complexity": 2},
        {"domain": "latent", "distractors": "lookalikes"},
    ],
)
def test_a_dial_that_bears_on_no_cell_is_pointed_out(settings):
    [note] = select(None, settings).notes
    assert note.startswith(f"--{list(settings)[-1]} has no effect")


def test_needles_are_not_taken_for_the_table_of_latent_cues(tmp_path):
    settings = {"cue": "latent", "needles": needle_file(tmp_path).path}
    assert select(None, settings).notes == ("--needles has no effect in the fs domain.",)


def test_a_huge_grid_is_refused_before_it_is_spelt_out():
    with pytest.raises(InputError, match="the limit is 10,000"):
        select(None, {"depth": range(1, 200), "length": range(1000, 2000)})


def test_a_local_servers_address_is_not_given_a_vendors_key():
    address = "http://127.0.0.1:8000/v1"
    settings = {"model": "compat/a,anthropic/b", "judge_model": "openai/c", "base_url": address}
    suite = override(Suite(), settings)
    assert [model.base_url for model in (*suite.models, suite.judge)] == [address, None, None]
    assert override(Suite(), settings | {"model": "compat/a,openai/b"}).judge.base_url is None


def test_a_judge_behind_the_models_gateway_uses_the_gateways_key():
    gateway = {"base_url": "http://127.0.0.1:8000/v1", "api_key_env": "GATEWAY_KEY"}
    judge = override(Suite(), {"model": "openai/a", "judge_model": "openai/b", **gateway}).judge
    assert judge.model_dump(include=set(gateway)) == gateway


def test_paths_in_a_file_start_at_its_folder(write, tmp_path):
    (tmp_path / "rules.py").write_text("import rulekeep\nPLUGIN = rulekeep.Plugin()")
    suite = read_suite(write("haystack = 'books'\nplugins = ['rules.py']"))
    assert (suite.grid[0]["haystack"], suite.plugins) == (
        str(tmp_path / "books"),
        [str(tmp_path / "rules.py")],
    )


@pytest.mark.parametrize("name", named_suites())
def test_every_named_suite_reads_and_reads_back(name):
    suite = read_suite(name)
    assert suite.description and Suite.model_validate(suite.table()) == suite


def test_a_misspelt_suite_gets_the_nearest_name():
    with pytest.raises(InputError, match="Did you mean 'fs-small'"):
        read_suite("fs-smal")
