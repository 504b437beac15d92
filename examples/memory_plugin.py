"""A memory of your own: the model writes a line on each job, and the most similar lines are recalled.

rulekeep run --plugin examples/memory_plugin.py --scaffold diary:keep=20 --model anthropic/NAME
"""

from rulekeep import Memory, Plugin, transcript


class Diary(Memory):
    needs_language_model = True

    def __init__(self, session, keep=10):
        self.session, self.keep, self.lines = session, keep, []

    def observe(self, job):
        self.lines.append(self.session.ask(f"{transcript(job)}\nSay in one line what this job teaches."))

    def recall(self, request):
        words = set(request.content.split())
        nearest = sorted(self.lines, key=lambda line: len(words & set(line.split())))[-self.keep :]
        return "From your diary:\n" + "\n".join(line for line in self.lines if line in nearest)

    def __str__(self):
        return "\n".join(self.lines)


PLUGIN = Plugin(scaffolds={"diary": Diary})
