"""How a later statement bears on an earlier one. The pairs are model-labelled."""
# ruff: noqa: E501

import pytest

from evoca.language.changes import bearing

PAIRS = """
ends | preference | I like jazz | I don't like jazz any more
ends | preference | I'm a big fan of Agatha Christie's novels | I used to love Agatha Christie, but these days it's Le Carré
ends | preference | i love sushi | ive gone off sushi
ends | preference | I can't stand olives | I love olives now
ends | preference | I hate cycling | I used to hate cycling but it has grown on me
ends | preference | I used to like Oasis, but now I prefer Blur | I used to like Blur, but lately I'm into Pulp
ends | preference | I prefer tea over coffee | I prefer coffee over tea
ends | preference | I enjoy poems about love and death | I no longer enjoy poems about love and death
ends | preference | i love climbing, been going for years | hurt my wrist, no more climbing for me
ends | preference | My favourite composer is Sibelius | My favourite composer is Ravel now
ends | preference | my favorite color is green | my favourite colour is orange
ends | detail | The backup bucket is called coldstore-a | We switched the backup bucket over to glacier-b
ends | detail | We use Jest | We switched from Jest to Vitest
ends | rule | always run the tests with mocha | we're dropping mocha for ava
ends | detail | we host on heroku btw | fyi we moved off heroku
ends | detail | our ci runs on travis | we replaced travis with buildkite
ends | detail | i ride a 2015 honda rebel | sold the honda, got a vespa
ends | detail | i work at stripe | i quit stripe today
ends | detail | I live in Leeds | We moved to Bristol last week
ends | detail | standup is at 9:30 | standup is at 10 now
ends | detail | my sister works at Nokia | my sister no longer works at Nokia
ends | rule | never use emojis | you can use emojis now
ends | rule | use tabs | stop using tabs
ends | rule | keep replies under 100 words | keep replies under 300 words from now on
ends | constraint | I'm allergic to eggs | I'm not allergic to eggs anymore
ends | constraint | i'm vegan | im no longer vegan
ends | preference | me encanta el café | ya no me gusta el café
ends | preference | odio las aceitunas | ahora me encantan las aceitunas
ends | detail | usamos jenkins | pasamos de jenkins a gitlab
ends | detail | juego al tenis los lunes | dejé de jugar al tenis
ends | preference | mi color favorito es el azul | mi color favorito ahora es el verde
ends | rule | nunca uses emojis | ya puedes usar emojis
ends | detail | tengo una moto ducati | vendí la ducati
ends | detail | we use black for formatting | we use ruff for formatting now
ends | detail | Our database is MySQL | We migrated to Postgres from MySQL
ends | preference | I prefer window seats | I prefer aisle seats now
ends | preference | I love horror movies | horror movies don't do it for me anymore
repeats | preference | I love jazz | i really like jazz!
repeats | rule | never use emojis | please don't use emojis
repeats | preference | me gusta el cine | me encanta el cine
both | rule | never edit the billing module, arjun owns that | arjun left, mei looks after payments now
both | preference | i work at stripe, im a designer | i quit stripe
both | rule | be brief, no tables and no emojis | you can use emojis now
both | preference | I like jazz and blues | I don't like jazz anymore
both | preference | I like jazz, funk and soul | I've gone off funk
both | constraint | vet put rex on prednisone, 10mg a day | vet lowered it to 5
both | detail | my son theo turns 9 on may 3 | sorry i said theos birthday was the 3rd, its the 4th
both | constraint | i've been vegan for years | im vegetarian now
both | constraint | I can't eat gluten | I eat gluten
both | preference | I love coffee cake | I gave up coffee
both | rule | use tabs | don't use tabs in yaml files
both | detail | I drive a Golf | I drive a Tesla now
keeps | preference | I like jazz | I also like blues
keeps | preference | I like jazz | My brother doesn't like jazz anymore
keeps | preference | My wife loves opera | I used to love opera
keeps | detail | tom works at stripe | i quit stripe
keeps | preference | I love Paris | I no longer live in Paris
keeps | detail | I live in Paris | I used to love Paris
keeps | preference | I love French films | I've gone off French food
keeps | preference | I like books about sailing | I used to like books about chess
keeps | preference | I love chess | I used to love chess and I still do
keeps | preference | I love chess | I never gave up chess
keeps | preference | I like cold showers | I'm used to cold showers
keeps | detail | i work at stripe | im thinking about quitting stripe
keeps | detail | i work at stripe | should i quit stripe?
keeps | detail | i work at stripe | if i quit stripe i lose my visa
keeps | rule | always use pnpm | don't use pnpm this time
keeps | preference | i love coffee | no more coffee today
keeps | constraint | I'm allergic to peanuts | no more peanuts for me
keeps | constraint | I'm allergic to peanuts | I'm allergic to sesame now
keeps | constraint | I'm allergic to peanuts | I used to love peanuts
keeps | constraint | I take insulin for my diabetes | I gave up sugar
keeps | rule | never push to main | push to main
keeps | rule | never push to main | I stopped pushing to main
keeps | rule | no meetings before 10 | no meetings after 10
keeps | detail | my phone is a Pixel | I dropped my phone
keeps | detail | our server runs Debian | I stopped the server
keeps | detail | My sister is a nurse | My sister is pregnant now
keeps | detail | My son is 7 | My daughter is 9 now
keeps | detail | my dog is called Rex | my other dog is called Bo
keeps | detail | the staging database is on port 5433 | the staging database is slow now
keeps | detail | I live in Leeds | We moved to Postgres
keeps | preference | I like running | I don't like running in the rain
keeps | detail | I take yoga on Mondays | I cancelled yoga
keeps | detail | we use vim | how do i quit vim
keeps | detail | we use vim | quit vim and rerun it
keeps | detail | I live in London | we went from London to Paris by train
both | constraint | I take metformin 500 with dinner | the metformin goes up to 850 from tomorrow
ends | detail | mi clase de piano es a las 5 | desde esta semana la clase de piano es a las 6 y media
both | detail | Billing questions go to Rosa | Kai has taken over billing
keeps | detail | I have a dog | I can't find my dog
keeps | detail | I got a kitten. Her name is Bo. | Her name is Pip!
keeps | detail | I am at the office daily | when I'm away from the office I cook
keeps | detail | the meeting is at 3 | the other meeting is at 4 now
keeps | detail | my son is 7 | my son is 120 cm now
keeps | preference | I love hiking | I couldn't love hiking more
keeps | rule | always run the tests | always run the linter from now on
keeps | preference | me gusta el jazz | a mi hermana ya no le gusta el jazz
keeps | preference | me gusta el jazz | también me gusta el blues
keeps | preference | me gusta el café | me gusta el café antes de correr
"""
ALLOWED = {"both": ("amends", "unclear"), "keeps": ("amends", "unclear", None)}


@pytest.mark.parametrize("pair", PAIRS.strip().splitlines())
def test_later_statement_bears_on_earlier_one(pair):
    expected, category, earlier, later = pair.split(" | ")
    assert bearing(later, earlier, category) in ALLOWED.get(expected, (expected,))
