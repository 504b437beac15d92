import sys

import pytest

from support.chaos import run_in_chaos


@pytest.mark.skipif(sys.platform != "linux", reason="limits the file size of another process")
def test_failing_calls_a_kill_and_a_full_disk_leave_the_verdicts_of_a_clean_run(tmp_path):
    found = run_in_chaos(tmp_path, episodes=40, kills=1, timeout=1)
    assert {status for status, *_ in found.clean.values()} == {"passed", "failed"}
    assert found.troubled == found.clean
    assert (found.rows, found.asked_again) == (40, 0)
    assert found.faults and "Make room, then resume" in found.full_disk
