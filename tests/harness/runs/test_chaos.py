import sys

import pytest

from support.chaos import run_in_chaos
from support.server import PASSING_FAULTS


@pytest.mark.skipif(sys.platform != "linux", reason="limits the file size of another process")
def test_outages_a_kill_a_hang_up_and_a_full_disk_leave_the_verdicts_of_a_clean_run(tmp_path):
    kinds = [fault for fault in PASSING_FAULTS if fault != "stall"]
    found = run_in_chaos(tmp_path, episodes=40, kills=1, timeout=60, kinds=kinds)
    assert {status for status, *_ in found.clean.values()} == {"passed", "failed"}
    assert found.troubled == found.clean
    assert (found.rows, found.asked_again, found.repeated, found.errors) == (40, 0, 0, 0)
    assert found.outages and "Make room, then resume" in found.full_disk
