"""The few lines that a host writes around a model, here with the model's part scripted."""

import itertools
import json

_calls = itertools.count(1)


class Chat:
    """One session. It builds a context for each message, as a real host would."""

    def __init__(self, session, clock, contexts, speaker=None):
        self.session, self.clock, self.contexts, self.speaker = session, clock, contexts, speaker

    def hears(self, text):
        self.clock.advance(minutes=1)
        self.session.add(text, speaker=self.speaker)
        context = self.session.context(text, budget=1200)
        self.contexts.append((text, context))
        return context

    def says(self, text):
        self.clock.advance(seconds=10)
        return self.session.add(text, role="assistant")

    def calls(self, name, result=None, source=None, /, **arguments):
        """Call one of the host's tools, which gives `result`, or else one of Evoca's."""
        call = {"id": f"call-{next(_calls)}", "name": name, "arguments": json.dumps(arguments)}
        self.session.add("", role="assistant", tool_calls=[call])
        result = self.session.tools().call(name, arguments) if result is None else result
        self.session.add(result, role="tool", tool_call_id=call["id"], source=source)
        return result
