import pytest
from snowballstemmer.english_stemmer import EnglishStemmer
from snowballstemmer.spanish_stemmer import SpanishStemmer

from evoca.language.keywords import query_terms
from evoca.language.terms import words
from tests.test_manual import PAGES

SPANISH = "vivíamos trabajaba canciones rápidamente mudándose alérgica facturas reuniones hablaréis"


def test_both_stemmers_agree_so_that_a_store_moves_between_pythons():
    compiled = pytest.importorskip("Stemmer")
    sample = sorted(set(words(SPANISH + "".join(page.read_text("utf-8") for page in PAGES))))
    for name, pure in (("english", EnglishStemmer), ("spanish", SpanishStemmer)):
        assert compiled.Stemmer(name).stemWords(sample) == pure().stemWords(sample)


@pytest.mark.parametrize("query", ["what'd i eat", "what're my pills", "where'd we park"])
def test_question_has_the_same_terms_without_its_apostrophe(query):
    assert query_terms(query.replace("'", "")) == query_terms(query)
