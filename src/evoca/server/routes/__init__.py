"""The API. Each route is one call of the library, with the rights that it needs."""

from evoca.server.routes import (
    blocks,
    control,
    dreams,
    episodes,
    facts,
    files,
    graph,
    intents,
    runs,
    sessions,
    skills,
    store,
)

_MODULES = (
    episodes,
    sessions,
    blocks,
    facts,
    graph,
    intents,
    skills,
    dreams,
    runs,
    files,
    control,
    store,
)
ALL_ROUTES = [module.route for module in _MODULES]
