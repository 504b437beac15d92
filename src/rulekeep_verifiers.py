"""What `vf-eval rulekeep-verifiers` loads. verifiers finds a taskset only in a top-level module."""

from rulekeep.adapters.verifiers import RulekeepEnv, RulekeepHarness, RulekeepTaskset

__all__ = ["RulekeepEnv", "RulekeepHarness", "RulekeepTaskset"]
