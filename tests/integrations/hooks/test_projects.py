"""Which folders share a scope, as Git itself lays them out."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from evoca import InvalidInput
from evoca.integrations.hooks.projects import Project
from tests.integrations.hooks.machine import git, repository


def scope_of(folder):
    return Project.at(folder).scope()


@pytest.fixture
def shop(tmp_path):
    return repository(tmp_path / "a" / "shop")


def test_worktrees_and_subfolders_share_a_scope_that_a_move_keeps(shop, tmp_path):
    git(shop, "worktree", "add", tmp_path / "fix")
    (shop / "src").mkdir()
    name = scope_of(tmp_path / "fix")
    assert name.startswith("project:shop-") and scope_of(shop) == scope_of(shop / "src") == name
    assert git(shop, "status", "--porcelain") == ""
    assert scope_of(shop.rename(tmp_path / "store")) == name
    assert scope_of(repository(shop)) != name  # another project, in its old place


def test_namesakes_clones_copies_and_submodules_stay_apart(shop, tmp_path):
    name = scope_of(shop)
    git(tmp_path, "clone", shop, "clone/shop")
    copy = shutil.copytree(shop, tmp_path / "copy/shop")
    git(shop, "-c", "protocol.file.allow=always", "submodule", "add", copy, "part")
    others = (repository(tmp_path / "b/shop"), tmp_path / "clone/shop", copy, shop / "part")
    names = [*map(scope_of, others)]
    assert len({name, *names}) == 5 and scope_of(shop) == name
    shutil.rmtree(shop)
    assert scope_of(copy) == names[2]


def test_folder_keeps_its_scope_through_git_init_and_its_first_commit(tmp_path):
    (folder := tmp_path / "new").mkdir()
    assert Project.at(folder).known_scope() is None
    name = scope_of(folder)
    assert list(folder.iterdir()) == [] and scope_of(tmp_path) != name
    git(folder, "init")
    assert scope_of(folder) == name
    assert scope_of(repository(folder).rename(tmp_path / "grown")) == name


def test_repository_of_dotfiles_does_not_pool_the_folders_under_it(shop, monkeypatch):
    monkeypatch.setattr("pathlib.Path.home", lambda: shop)
    for name in ("one", "two"):
        (shop / name).mkdir()
    assert scope_of(shop / "one") != scope_of(shop / "two")


def test_those_who_ask_at_once_get_one_name(shop):
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(scope_of, [shop] * 8))) == 1


def test_label_from_an_archive_cannot_name_the_scope_that_every_project_reads(shop):
    (shop / ".git/evoca-scope").write_text(json.dumps({"scope": "everywhere", "place": "/gone"}))
    with pytest.raises(InvalidInput, match="no project's scope"):
        scope_of(shop)


def test_damaged_label_is_named_and_not_replaced(shop):
    (shop / ".git/evoca-scope").write_text("{")
    with pytest.raises(InvalidInput, match="evoca-scope should name"):
        scope_of(shop)
