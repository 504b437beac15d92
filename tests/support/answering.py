"""Verdicts on built-in models in the forms that need no workspace."""

from rulekeep.agents.builtin.models import builtin_model
from rulekeep.agents.model import Request
from rulekeep.judges.options import judge_options
from rulekeep.judges.text import judge_answer
from rulekeep.tasks.generate import builtin_library


def answered(built, model="solver"):
    library, problem = builtin_library(), built.problem
    program = builtin_model(model, library.domain(built.spec.domain), library.catalogue(built.spec))
    if problem.options:
        return judge_options(built.key.goal.options, program.score(problem.text, problem.options)[0])
    reply = program.reply(Request(problem.messages)).message.content
    return judge_answer(built.key.goal, built.key.foils, reply, problem.request.content, None)
