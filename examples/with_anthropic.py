"""Claude's memory tool, with its files kept in a scope.

pip install anthropic                            # and set ANTHROPIC_API_KEY
python examples/with_anthropic.py "Remember that my cat is called Miso"
python examples/with_anthropic.py "What is my cat called?"
"""

import sys

from anthropic import Anthropic

from evoca import Memory
from evoca.integrations.anthropic import EvocaMemoryTool

with Memory("agent.db") as memory, memory.scope("ana").session() as chat:
    chat.add(sys.argv[1])
    tool = EvocaMemoryTool(chat)
    runner = Anthropic().beta.messages.tool_runner(
        model="claude-opus-5-6", max_tokens=1024, tools=[tool], messages=chat.window("anthropic")
    )
    for reply in tool.follow(runner):
        print(*(block.text for block in reply.content if block.type == "text"))
