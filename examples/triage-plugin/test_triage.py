from triage import Triage

from rulekeep.testing import FamilyContract


class TestTriage(FamilyContract):
    family = Triage()
