"""An agent's tool loop that resumes in mid-turn.

    python examples/tool_loop.py --crash     # dies between the turn's two tool calls
    python examples/tool_loop.py             # goes on from there

The second process repeats neither the first model call nor the first tool call, and the session
holds each turn once.
"""

import json
import os
import sys

from evoca import Memory, Policy, Source

memory = Memory(os.environ.get("EVOCA_DB", "agent.db"), policy=Policy(trusted_tools=["weather"]))

FORECASTS = {"Oslo": "snow, -3 C", "Lima": "cloud, 22 C"}


def model(messages: list[dict]) -> dict:
    """Stands in for a model: it asks for two forecasts, and then answers from them."""
    print("calling the model", flush=True)
    if results := [message["content"] for message in messages if message["role"] == "tool"]:
        return {"role": "assistant", "content": "; ".join(results)}
    calls = [
        {
            "id": f"call-{city}",
            "type": "function",
            "function": {"name": "weather", "arguments": json.dumps({"city": city})},
        }
        for city in FORECASTS
    ]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def weather(city: str) -> str:
    if city == "Lima" and "--crash" in sys.argv:
        print("crashing", flush=True)
        os._exit(1)
    print(f"looking up {city}", flush=True)
    return f"{city}: {FORECASTS[city]}"


@memory.workflow("turn", input=str)
def turn(run, question: str) -> str:
    session = run.scope.session("chat")
    session.add(question, role="user")

    def think() -> dict:
        reply = model(session.window())
        session.add_message(reply)  # commits together with this step's result
        return reply

    def use_tool(call: dict) -> None:
        result = weather(**json.loads(call["function"]["arguments"]))
        session.add(result, role="tool", tool_call_id=call["id"])

    while calls := (reply := run.step("think", think)).get("tool_calls"):
        for call in calls:
            run.step("tool", use_tool, call, source=Source.tool(call["function"]["name"]))
    return reply["content"]


if __name__ == "__main__":
    ana = memory.scope("ana")
    ana.runs.start("turn", "What is the weather in Oslo and Lima?", id="message-1")
    memory.work(until_idle=True, lease=1)
    print(ana.runs.get("message-1").result)
    print("the session:", ", ".join(message["role"] for message in ana.session("chat").window()))
    memory.close()
