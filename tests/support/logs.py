"""One model-written session of an agent, as each kind of log would hold it."""

import json

SESSION = [
    ("touch notes/draft.md notes/plan.md café.txt", ""),
    ("mv notes/draft.md notes/final.md", ""),
    ("mv missing.txt found.txt", "mv: cannot stat 'missing.txt': No such file or directory"),
    ("mkdir -p old && mv notes/plan.md old", ""),
    ("cp notes/final.md 'a copy.md' && mv café.txt old/menu.txt", ""),
    ("python tidy.py", "3 files checked\nall fine"),
    ("git mv notes/final.md notes/report.md", ""),
]
TASK = "Tidy the notes."


def _turns(session):
    return [
        (f"call_{n}", f"Step {n}.", {"command": command}, out) for n, (command, out) in enumerate(session)
    ]


def chat(session=SESSION):
    messages = [{"role": "user", "content": TASK}]
    for name, said, given, output in _turns(session):
        call = {"id": name, "type": "function", "function": {"name": "bash", "arguments": json.dumps(given)}}
        messages.append({"role": "assistant", "content": said, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": name, "content": output})
    return messages


def responses():
    items = [{"role": "user", "content": [{"type": "input_text", "text": TASK}]}]
    for name, said, given, output in _turns(SESSION):
        items += [
            {"type": "reasoning", "summary": []},
            {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": said}]},
            {"type": "function_call", "call_id": name, "name": "bash", "arguments": json.dumps(given)},
            {"type": "function_call_output", "call_id": name, "output": output},
        ]
    return items


def anthropic():
    messages = [{"role": "user", "content": TASK}]
    for name, said, given, output in _turns(SESSION):
        use = {"type": "tool_use", "id": name, "name": "bash", "input": given}
        result = {"type": "tool_result", "tool_use_id": name, "content": [{"type": "text", "text": output}]}
        messages.append({"role": "assistant", "content": [{"type": "text", "text": said}, use]})
        messages.append({"role": "user", "content": [result]})
    return messages


def atif():
    steps = [{"source": "user", "message": TASK}]
    for name, said, given, output in _turns(SESSION):
        calls = [{"tool_call_id": name, "function_name": "bash", "arguments": given}]
        results = {"results": [{"source_call_id": name, "content": output}]}
        steps.append({"source": "agent", "message": said, "tool_calls": calls, "observation": results})
    return {"schema_version": "ATIF-v1.7", "steps": [{"step_id": n} | s for n, s in enumerate(steps, 1)]}


def swe_agent(function_calling=True):
    history = [{"role": "user", "content": TASK}]
    for _, said, given, output in _turns(SESSION):
        history.append({"role": "assistant", "content": said, "action": given["command"]})
        if function_calling:  # It uses an id more than once.
            history[-1]["tool_calls"] = [
                {"id": "x", "function": {"name": "bash", "arguments": json.dumps(given)}}
            ]
            history.append({"role": "tool", "content": output, "tool_call_ids": ["x"]})
        else:
            history.append({"role": "user", "content": output})
    return {"environment": "main", "trajectory": [], "history": history}


def lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
