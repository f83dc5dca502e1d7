"""Messages in each vendor's shape. An exchange is a list of messages that must stay together."""


def said(text, role="user"):
    return {"role": role, "content": text}


def numbered(start, stop, padding=0):
    return [{"role": "user", "content": f"message {n} {'x' * padding}".strip(), "n": n} for n in range(start, stop)]


def anthropic_exchange(ids, output):
    uses = [{"type": "tool_use", "id": each, "name": "read", "input": {"path": each}} for each in ids]
    results = [{"type": "tool_result", "tool_use_id": each, "content": output} for each in ids]
    return [said([{"type": "text", "text": "Looking."}, *uses], "assistant"), said(results)]


def chat_exchange(ids, output):
    calls = [{"id": each, "type": "function", "function": {"name": "read", "arguments": "{}"}} for each in ids]
    results = [{"role": "tool", "tool_call_id": each, "content": output} for each in ids]
    return [{"role": "assistant", "content": None, "tool_calls": calls}, *results]


def responses_exchange(ids, output):
    return [
        {"type": "reasoning", "id": f"rs_{ids[0]}", "summary": []},
        {"type": "message", "role": "assistant", "id": f"msg_{ids[0]}", "content": []},
        *({"type": "function_call", "call_id": each, "name": "read", "arguments": "{}"} for each in ids),
        *({"type": "function_call_output", "call_id": each, "output": output} for each in reversed(ids)),
    ]


def converse_exchange(ids, output):
    uses = [{"toolUse": {"toolUseId": each, "name": "read", "input": {}}} for each in ids]
    results = [{"toolResult": {"toolUseId": each, "content": [{"text": output}]}} for each in ids]
    return [said(uses, "assistant"), said(results)]


EXCHANGES = [anthropic_exchange, chat_exchange, responses_exchange, converse_exchange]
