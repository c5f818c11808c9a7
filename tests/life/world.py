"""An invented consultancy's clients, contacts and projects, as its CRM would give them."""

import random
from datetime import date, timedelta

STAFF = {"Marta": "es", "Diego": "es", "Priya": "en", "Tom": "en"}
CITIES = (
    "Santiago", "Lima", "Bogotá", "Madrid", "Valencia", "London", "Leeds", "Dublin", "Boston",
    "Austin", "Quito", "Rosario", "Sevilla", "Toronto",
)  # fmt: skip
SECTORS = ("mining", "retail", "banking", "logistics", "agriculture", "energy")
JOBS = ("controller", "engineer", "buyer", "director", "analyst")
FIRMS = [
    f"{stem} {trade}"
    for stem in ("Andina", "Boreal", "Cobalt", "Duero", "Everest", "Fénix", "Granite")
    for trade in ("Foods", "Metals", "Freight", "Capital")
]
PEOPLE = [
    f"{first} {last}"
    for first, lasts in {
        "Aidan": "Walsh", "Camila": "Rojas Vidal Soto Paz Leiva Mena Oyarzo Bravo Fuentes Lagos",
        "Hugo": "Ferrer Núñez Castro Marín Reyes Ortega Salas Ibáñez Campos Vega",
        "Nora": "Blake Finch Hale Moss Pike Quinn Reed Shaw Tate Wells",
        "Omar": "Haddad Khan Nasser Rahal Saleh Aziz Farah Malik Issa Karim",
        "Inés": "Prado Robles Santos Toledo Ureña Varela Zamora Acosta Bermejo Calvo",
        "Liam": "Burke Carey Doyle Egan Flynn Grady Healy Joyce Keane Lynch",
        "Yuki": "Abe Endo Goto Hara Ito Kato Mori Noda Ono Sato",
        "Rosa": "Díaz Gil León Mora Nieto Peña Ríos Sanz Tapia",
    }.items()
    for last in lasts.split()
]  # fmt: skip
PROJECTS = [
    f"Project {bird}"
    for bird in (
        "Condor", "Heron", "Kestrel", "Ibis", "Petrel", "Tern", "Wren", "Rhea", "Tinamou", "Lark",
        "Swift", "Osprey", "Crane", "Plover", "Egret", "Puffin", "Toucan", "Macaw", "Raven", "Owl",
    )
]  # fmt: skip
HANDBOOK = {
    f"{verb}-{thing.replace(' ', '-')}": f"How to {verb} a {thing}"
    for verb in ("draft", "review", "archive")
    for thing in (
        "proposal", "contract", "status report", "workshop agenda", "risk register", "budget",
        "press note", "tender",
    )
}  # fmt: skip


def records(seed=7):
    """Every `(subject, predicate, object)` that the CRM holds on the first day."""
    pick = random.Random(seed)
    for firm in FIRMS:
        yield firm, "located_in", pick.choice(CITIES)
        yield firm, "sector", pick.choice(SECTORS)
        yield firm, "account_manager", pick.choice(list(STAFF))
        yield firm, "payment_days", pick.choice((15, 30, 60))
    for number, person in enumerate(PEOPLE):
        yield person, "works_at", FIRMS[number % len(FIRMS)]
        yield person, "works_as", pick.choice(JOBS)
        yield person, "lives_in", "Dublin" if number == 0 else pick.choice(CITIES)
        yield person, "speaks", "English"
        yield person, "extension", 100 + number
        yield person, "contact_since", date(2024, 1, 1) + timedelta(pick.randrange(700))
        if number % 2:
            yield person, "speaks", "Spanish"
    for number, project in enumerate(PROJECTS):
        yield project, "client", FIRMS[number]
        yield project, "led_by", pick.choice(list(STAFF))
        yield project, "budget", 5_000 * pick.randrange(2, 40)
        yield project, "deadline", date(2026, 7, 15) + timedelta(pick.randrange(120))
        yield project, "sponsor", PEOPLE[number]
