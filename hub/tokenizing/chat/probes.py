"""Tiny chats that show what a template takes, and what it writes around a message."""

from hub.errors import SchemaError
from hub.tokenizing.chat.template import ChatTemplate, Message

# Trimming, escaping and tojson all leave these alone.
QUESTION, ANSWER, FOLLOW_UP, RESULT, THOUGHT, VALUE = (f"HUBPROBE{letter}" for letter in "QAFRTV")
FUNCTION, KEY, CALL_ID = "hub_probe", "hub_key", "hubprobe1"  # Mistral wants ids of 9 characters.
ARGUMENTS = {KEY: VALUE}
PARAMETERS = {"type": "object", "properties": {KEY: {"type": "string", "description": "Any."}}, "required": [KEY]}
TOOLS = [{"type": "function", "function": {"name": FUNCTION, "description": "Probes.", "parameters": PARAMETERS}}]

ASKING: Message = {"role": "user", "content": QUESTION}
ANSWERING: Message = {"role": "assistant", "content": ANSWER}
ASKING_AGAIN: Message = {"role": "user", "content": FOLLOW_UP}
REPORTING: Message = {"role": "tool", "name": FUNCTION, "tool_call_id": CALL_ID, "content": RESULT}


def calling(arguments: object = ARGUMENTS, **fields: object) -> Message:
    call = {"id": CALL_ID, "type": "function", "function": {"name": FUNCTION, "arguments": arguments}}
    return {"role": "assistant", **fields, "tool_calls": [call]}


def probe(template: ChatTemplate, messages: list[Message], prompt: bool = False) -> str:
    """The text, which is empty where the template refuses the messages."""
    try:
        return template.render(messages, TOOLS if template.has_tools else None, prompt)
    except SchemaError:
        return ""
