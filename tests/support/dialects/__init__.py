"""The host's side of each protocol. It shares no code with the clients, so that it can catch them out."""

from support.dialects.chat import Chat
from support.dialects.common import THOUGHT, Refused, demand
from support.dialects.messages import Messages
from support.dialects.responses import Responses

__all__ = ["DIALECTS", "THOUGHT", "Refused", "demand"]

DIALECTS = {"/v1/messages": Messages(), "/v1/responses": Responses(), "/v1/chat/completions": Chat()}
