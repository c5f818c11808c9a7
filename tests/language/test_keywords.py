import pytest

from evoca import Memory, Source
from evoca.language.keywords import index_terms, query_terms

PAIRS = [
    ("у соседки", "соседка"),
    ("Verträge", "Wo ist der Vertrag?"),
    ("Verträge", "Vertrag"),
    ("chevaux", "cheval"),
    ("reuniões", "reunião"),
    ("reunioes", "reunião"),
    ("السيارة", "سيارة"),
    ("gatti", "Dov'è il gatto?"),
    ("InvoiceRetryScheduler", "retry scheduler"),
    ("rate limiter", "RateLimiter"),
    ("ratelimiter", "RateLimiter"),
    ("rate_limiter", "ratelimiter"),
    ("rate-limiter", "RateLimiter"),
    ("HTTPServer", "http server"),
    ("iPhone", "iphone"),
    ("GitHub", "github"),
    ("McDonald", "mcdonald"),
    ("TS2307", "2307"),
    ("LIN-230", "lin230"),
]

# A sentence, and another form of one of its words.
SENTENCES = {
    "Ich habe die Rechnungen gestern an den Kunden geschickt": "Rechnung",
    "Nous avons acheté des journaux à la gare": "journal",
    "As crianças estão na escola com os professores": "professor",
    "Ho comprato due biglietti per il concerto": "biglietto",
    "Ik heb de boeken naar mijn zus gebracht": "boek",
    "Jag har lagt nycklarna på bordet": "nycklar",
    "Hun har ikke betalt regningerne endnu": "regning",
    "Minun siskoni asuu isossa talossa": "talo",
    "Nie mam już pieniędzy na samochody": "samochodem",
    "Včera jsem byl v knihovně": "knihovna",
    "A kutyák a kertben vannak": "kert",
    "Kitapları masanın üstüne bıraktım": "kitap",
    "Saya sudah membaca surat itu": "baca",
    "Am vorbit cu vecinii despre grădină": "vecin",
    "Мы купили новые билеты на поезд": "билет",
    "Οι δάσκαλοι είναι στο σχολείο": "δάσκαλος",
    "ذهبت إلى المكتبة في الصباح": "مكتبة",
    "लड़कियाँ बगीचे में हैं": "लड़की",
    "Las facturas están en el cajón": "factura",
    "My son wore a hat in the car": "hats",
    "The war made the old trees die": "wars",
    "Il mange du pain avec son thé": "pains",
}

LITERALS = {
    "We pinned the parser at v3.12.4 after the long outage in billing": [
        "3.12.4",
        "v3.12.4",
    ],
    "Tried 4.3.12": ["4.3.12", "v4.3.12"],
    "Tried 3.4.12": ["3.4.12"],
    "The handler for refunds lives in src/api/orders.ts:42, near the top": [
        "src/api/orders.ts",
        "api/orders.ts",
        "orders.ts",
        r"C:\app\src\api\orders.ts",
    ],
    "See src/orders/api.ts": ["src/orders/api.ts", "api.ts"],
    "The proxy gave ERR_CONN_RESET twice during the night": ["ERR_CONN_RESET"],
    "Reset conn, err": [],
    "Merged feature/LIN-230-login into the release branch": ["LIN-230"],
    "Lin paid 230": [],
    "The printer on the second floor answers at 10.0.1.25:9100": ["10.0.1.25"],
    "Gateway 10.1.0.25": ["10.1.0.25"],
}


def texts(scope, query):
    return [hit.text for hit in scope.recall(query)]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with Memory(tmp_path_factory.mktemp("keywords") / "agent.db") as memory:
        for text in SENTENCES:
            memory.scope("mixed").remember(text)
        yield memory


@pytest.mark.parametrize("pair", [*PAIRS, *(pair[::-1] for pair in PAIRS)], ids=str)
def test_one_form_finds_the_other_with_nothing_else_to_go_by(store, request, pair):
    scope = store.scope(f"pair-{request.node.callspec.indices['pair']}")
    scope.remember(pair[0])
    assert texts(scope, pair[1]) == [pair[0]]


@pytest.mark.parametrize(("sentence", "query"), SENTENCES.items())
def test_one_word_finds_its_sentence_in_a_scope_of_many_languages(store, sentence, query):
    assert texts(store.scope("mixed"), query)[:1] == [sentence]


@pytest.mark.parametrize(
    "query",
    [
        "Wo ist die Katze?",
        "Où est la voiture avec son chien ?",
        "Где мы на море?",
        "il treno",
        "في البيت",
    ],
)
def test_function_words_pick_nothing(store, query):
    assert texts(store.scope("mixed"), query) == []


@pytest.mark.parametrize("word", ["die", "war", "son", "hat", "car", "pain", "thé"])
def test_stop_word_of_one_language_is_found_where_it_means_something(store, word):
    [found] = texts(store.scope("mixed"), word)
    assert word in found.split()
    assert found.startswith("Il" if word in ("pain", "thé") else ("My", "The"))
    short = store.scope(f"short-{word.isascii() and word}")
    short.remember(f"{word} stories")
    short.remember("other stories")
    assert texts(short, f"{word} news") == [f"{word} stories"]


def test_version_path_or_code_ranks_its_own_record_first(ana):
    for text in LITERALS:
        ana.remember(text)
    firsts = {query: texts(ana, query)[0] for queries in LITERALS.values() for query in queries}
    assert firsts == {query: text for text, queries in LITERALS.items() for query in queries}
    assert len(texts(ana, "orders")) == 2


def test_withheld_record_in_another_language_changes_no_result(ana):
    ana.remember("gatti")
    ana.remember("Ho visto il cane di mia sorella", source=Source.web("https://example.com"))
    assert texts(ana, "gatto") == []
    shown = ana.remember("Ho visto il cane di mio fratello")
    assert texts(ana, "gatto") == ["gatti"]
    ana.forget(shown.id)
    assert texts(ana, "gatto") == []


def test_english_query_looks_up_one_stem_a_word_among_english_records():
    held = {index_terms(text).languages for text in ("Dan met Ben in LA", "café", "car wash")}
    assert query_terms("Where are the horses stabled?", held) == [("hors",), ("stabl",)]


@pytest.mark.parametrize(
    ("filler", "sentence", "query"),
    [
        ("Das Wetter ist heute sehr schön. ", "Die Verträge liegen im Tresor.", "Vertrag"),
        ("The weather is fine today. ", "Then InvoiceRetryScheduler hung.", "retry scheduler"),
    ],
)
def test_long_record_is_cut_to_the_passage_that_matches(store, filler, sentence, query):
    scope = store.scope(f"long-{len(filler)}")
    scope.remember(f"{filler * 150}{sentence} {filler * 150}")
    assert sentence in scope.context(query, budget=400).text
