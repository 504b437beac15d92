"""Two conditions: one on a file's text, and one on its neighbours."""

from rulekeep import FileCondition, Plugin

TOPICS = ("refund", "deadline", "complaint")


class Mentions(FileCondition):
    name = "mentions"
    summary = "whether the note in the second line mentions a given topic"
    looks = ("text",)

    def on_arrival(self, group, theme, rng):
        note = f"About a {rng.choice(TOPICS)}."
        return tuple(file.saying(note) for file in group)

    def variants(self, theme):
        return TOPICS

    def holds(self, topic, file):
        return topic in file.text

    def describe(self, topic):
        return f"mention a {topic}"


class Accompanied(FileCondition):
    name = "accompanied"
    summary = "whether any file with its date in the name, itself included, ends in .sig or in .ack"

    def on_arrival(self, group, theme, rng):
        first, extension = group[0], rng.choice(["", "sig", "ack"])
        return (*group, first.beside(first.renamed(first.stem, extension))) if extension else group

    def variants(self, theme):
        return ["sig", "ack"]

    def holds(self, extension, file):
        return any(each.extension == extension for each in (file, *file.neighbours))

    def describe(self, extension):
        return f"come with a .{extension} file"


PLUGIN = Plugin(families=[Mentions(), Accompanied()])
