"""A Pydantic AI agent that remembers from one process to the next.

pip install 'pydantic-ai-slim[openai]'           # and set OPENAI_API_KEY
python examples/with_pydantic_ai.py "My cat is called Miso"
python examples/with_pydantic_ai.py "What is my cat called?"
"""

import sys

from pydantic_ai import Agent

from evoca import Memory
from evoca.integrations.pydantic_ai import EvocaCapability

with Memory("agent.db") as memory:
    agent = Agent("openai:gpt-6.1-sol", capabilities=[EvocaCapability(memory.scope("ana"))])
    print(agent.run_sync(sys.argv[1]).output)
