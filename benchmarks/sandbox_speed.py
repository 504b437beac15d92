"""What each backend costs, against the engine's own operations in the same run. Needs an engine.

python benchmarks/sandbox_speed.py [--length 1000000] [--repeats 5]
"""

import argparse
import time
from contextlib import closing
from statistics import median

from rulekeep.sandbox.container import engine
from rulekeep.sandbox.container.backend import DockerSandbox
from rulekeep.sandbox.container.settings import ContainerSettings
from rulekeep.sandbox.replay import replay
from rulekeep.sandbox.toolspecs import FILE_TOOLS, SHELL_TOOLS
from rulekeep.sandbox.tree import Tree
from rulekeep.sandbox.virtual import VirtualSandbox
from rulekeep.tasks.generate import build, resolve
from rulekeep.tasks.spec import Spec

MOVES = 200


def seconds(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def bare_container(client, image):
    """The engine's own cost: create, start and remove, with none of our code inside."""
    host = client.create_host_config(network_mode="none")
    created = client.create_container(image, ["sleep", "60"], entrypoint=[""], host_config=host)
    client.start(created)
    client.remove_container(created, force=True, v=True)


def bare_exec(client, container):
    client.exec_start(client.exec_create(container, ["true"]))


def one_move(sandbox):
    sandbox.load(Tree({"inbox/lot/0": b"x"}))
    calls = [f'{{"source": "inbox/lot/{n}", "destination": "inbox/lot/{n + 1}"}}' for n in range(MOVES)]
    elapsed = seconds(lambda: [sandbox.call("move_file", call) for call in calls])
    assert f"inbox/lot/{MOVES}" in sandbox.snapshot()
    return elapsed / MOVES


def measure(history):
    settings, virtual = ContainerSettings(), VirtualSandbox()
    with (
        engine.connect() as client,
        closing(DockerSandbox(settings, "speed", FILE_TOOLS + SHELL_TOOLS)) as box,
    ):
        return {
            "bare container": seconds(lambda: bare_container(client, settings.image)),
            "sandbox, opened and closed": seconds(lambda: DockerSandbox(settings, "speed").close()),
            "replay, docker": seconds(lambda: replay(box, *history)),
            "replay, virtual": seconds(lambda: replay(virtual, *history)),
            "docker exec": median(seconds(lambda: bare_exec(client, box.container_id)) for _ in range(5)),
            "move_file, docker": one_move(box),
            "move_file, virtual": one_move(virtual),
            "shell `true`": median(
                seconds(lambda: box.call("shell", '{"command": "true"}')) for _ in range(20)
            ),
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--length", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    (episode,) = build(resolve(Spec(length=options.length)), 1, 0)
    steps, outputs = episode.script()
    print(f"{episode.problem.tokens:,} tokens, {len(outputs):,} calls; medians of {options.repeats}")
    rounds = [
        measure((episode.first_tree, steps, outputs, episode.problem.tree.digest()))
        for _ in range(options.repeats)
    ]
    cost = {name: median(one[name] for one in rounds) for name in rounds[0]}
    for name, value in cost.items():
        print(f"{name:28}{value * 1000:10.3f} ms")
    print(f"replay / bare container: {cost['replay, docker'] / cost['bare container']:.1f} (target: under 5)")
    print(
        f"docker exec / move_file: {cost['docker exec'] / cost['move_file, docker']:.0f} (target: 20 or more)"
    )


if __name__ == "__main__":
    main()
