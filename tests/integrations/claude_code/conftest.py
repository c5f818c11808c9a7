import pytest

from evoca import Memory, Policy
from tests.integrations.claude_code.claude import Claude


@pytest.fixture
def db(tmp_path):
    return tmp_path / "store.db"


@pytest.fixture
def ana(db):
    """The hook's scope, on the real clock, as the hook is."""
    with Memory(db, policy=Policy(trusted_tools=["Read", "Bash", "CronCreate"])) as memory:
        yield memory.scope("ana")


@pytest.fixture
def claude(tmp_path, db, ana):
    return Claude(tmp_path, db)
