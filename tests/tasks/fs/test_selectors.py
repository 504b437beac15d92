from itertools import combinations, permutations

from hypothesis import given
from hypothesis import strategies as st

from rulekeep.tasks.fs.files import File
from rulekeep.tasks.fs.selectors import Clause, fitting_selectors, selector

WORDS = ["oak", "elm", "ash", "yew"]
CLAUSES = [Clause("word", word, negated) for word in WORDS for negated in (False, True)]


def all_selectors():
    for size in (1, 2, 3):
        for clauses in combinations(CLAUSES, size):
            if len({clause.value for clause in clauses}) == size:
                for every in (True, False):
                    yield selector(every, clauses)
                    yield from (selector(every, order[:1], order[1:]) for order in permutations(clauses))


EVERY = sorted(set(all_selectors()))
names = st.sets(st.sampled_from(WORDS)).map(lambda words: "_".join(["x", *sorted(words)]) + ".txt")


@given(st.lists(names, min_size=1, max_size=9), st.sampled_from(EVERY))
def test_the_search_finds_just_what_trying_every_selector_finds(paths, hidden):
    files = [File(path, path) for path in paths]

    def bits(test):
        return sum(1 << row for row, file in enumerate(files) if test(file))

    yes, full = bits(hidden.picks), (1 << len(files)) - 1
    found = fitting_selectors({clause: bits(clause.holds) for clause in CLAUSES}, yes, full ^ yes, 3)
    assert set(found) == {each for each in EVERY if bits(each.picks) == yes}


def test_clauses_ignore_letter_case_and_match_whole_words_and_folders():
    file = File("Inbox/old/HARBOR_Invoice_2024-03-18_v2.PDF", "", 300, "paid")
    true = [
        ("word", "harbor"),
        ("extension", "pdf"),
        ("folder", "old"),
        ("date", "2024-03-01"),
        ("size", 300),
    ]
    false = [("word", "arbor"), ("folder", "box"), ("date", "2024-04-01"), ("size", 400), ("status", "due")]
    assert all(Clause(*each).holds(file) and not Clause(*each).opposite().holds(file) for each in true)
    assert not any(Clause(*each).holds(file) for each in false)
