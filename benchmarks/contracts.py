"""The whole contract suite, for every built-in rule family.

pytest benchmarks/contracts.py
"""

from rulekeep.tasks.library import builtin_library
from rulekeep.testing import FamilyContract

for name, family in builtin_library().families.items():
    globals()[f"Test_{name}"] = type(f"Test_{name}", (FamilyContract,), {"family": family, "samples": 1})
