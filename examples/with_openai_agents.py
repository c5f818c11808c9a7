"""An agent of OpenAI's Agents SDK that remembers from one process to the next.

pip install openai-agents                        # and set OPENAI_API_KEY
python examples/with_openai_agents.py "My cat is called Miso"
python examples/with_openai_agents.py "What is my cat called?"
"""

import sys

from agents import Agent, Runner

from evoca import Memory
from evoca.integrations.openai_agents import EvocaSession

with Memory("agent.db") as memory, memory.scope("ana").session(budget=8000) as chat:
    session = EvocaSession(chat)
    agent = session.equip(Agent("assistant", instructions="Be brief."))
    print(Runner.run_sync(agent, sys.argv[1], session=session).final_output)
