from .agents.history import jobs
from .agents.loop import work
from .agents.memory import Memory, MemorySession
from .agents.model import FatalModelError, Model, ModelError, Overflow, Reply, Request, Usage
from .agents.models.settings import ModelSettings
from .agents.rollout import Rollout
from .agents.scaffold import Scaffold
from .agents.session import Session
from .agents.tool import ToolError
from .api import generate, plan, run
from .environment import Environment, Observation, StepResult
from .judges.verdict import Verdict
from .plugins import Plugin
from .report.compare import compare
from .report.export import load_results
from .report.page import write_report
from .runs.rescore import rescore
from .sandbox.errors import InputError, SandboxError
from .sandbox.tree import Tree
from .store.episode_files import read_episodes, replay
from .store.reader import Run, open_run
from .store.result import Result
from .tasks.build.chains import draw_chain
from .tasks.build.procedures import draw_procedure
from .tasks.capabilities.capability import Capability, Stages
from .tasks.capabilities.composition import Composition
from .tasks.capabilities.retention import Retention
from .tasks.capabilities.revision import Revision
from .tasks.dials import Dial
from .tasks.domain import RuleDomain, World
from .tasks.episode import Episode, ScoredRequest
from .tasks.fs.effects import NUMBER
from .tasks.fs.family import FileFamily
from .tasks.fs.files import File, Group
from .tasks.fs.selectors import FileCondition
from .tasks.fs.themes import Theme
from .tasks.goals import AnswerGoal, Goal, NeedleGoal, OptionsGoal, TreeGoal
from .tasks.ids import episode_id, history_id, pair_id
from .tasks.key import Certificate, Key
from .tasks.library import FreeDomain
from .tasks.messages import Message, ToolCall, transcript
from .tasks.problem import Problem
from .tasks.spec import Spec
from .tasks.symbolic.domain import SymbolicDomain
from .tasks.symbolic.numeric import NUMERIC
from .tasks.symbolic.sets import SET
from .tasks.symbolic.steps import OperatorFamily, binary, unary
from .tasks.symbolic.strings import STRING
from .tasks.symbolic.values import Values
from .tasks.text.tokens import get_tokenizer
from .validity.audit import audit

__all__ = [
    "NUMBER", "NUMERIC", "SET", "STRING", "AnswerGoal", "Capability", "Certificate", "Composition", "Dial",
    "Environment", "Episode", "FatalModelError", "File", "FileCondition", "FileFamily", "FreeDomain", "Goal",
    "Group", "InputError", "Key", "Memory", "MemorySession", "Message", "Model", "ModelError",
    "ModelSettings", "NeedleGoal", "Observation", "OperatorFamily", "OptionsGoal", "Overflow", "Plugin",
    "Problem", "Reply", "Request", "Result", "Retention", "Revision", "Rollout", "RuleDomain", "Run",
    "SandboxError", "Scaffold", "ScoredRequest", "Session", "Spec", "Stages", "StepResult", "SymbolicDomain",
    "Theme", "ToolCall", "ToolError", "Tree", "TreeGoal", "Usage", "Values", "Verdict", "World", "audit",
    "binary", "compare", "draw_chain", "draw_procedure", "episode_id", "generate", "get_tokenizer",
    "history_id", "jobs", "load_results", "open_run", "pair_id", "plan", "read_episodes", "replay", "rescore",
    "run", "transcript", "unary", "work", "write_report",
]  # fmt: skip
