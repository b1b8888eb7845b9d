"""What a landed result has installed is there for the jobs and checks that come after it."""

import pytest

from depute.errors import Conflict

pytestmark = pytest.mark.slow

CHECK = "for name in $(cat *.needs); do test -e node_modules/$name || exit 1; done"
PROBE = "echo $(cat node_modules/*/version) > seen"


def install(name, version=1):
    return f"mkdir -p node_modules/{name}; echo {name}{version} > node_modules/{name}/version"


@pytest.fixture
def project(project):
    project.commit({".gitignore": "node_modules\n", "old.needs": "old\n"})
    project.write({"node_modules/old/version": "old1\n"})
    return project


def seen_on(project, branch):
    job = project.run("Look", PROBE, base=branch)
    return project.client.diff(job.id).decode().rpartition("\n+")[2].split()


def test_results_that_were_made_side_by_side_are_checked_with_each_others_packages(project):
    jobs = [project.run(n, f"{install(n)}; echo {n} > {n}.needs", check=CHECK) for n in "ab"]
    jobs += [project.run(name, f"touch {name}", check=CHECK) for name in "cd"]
    done = project.client.land(*(job.id for job in jobs), repairs=0)
    assert [job.title for job in done.landed] == list("abcd")
    assert [path.name for path in (project.folder / "node_modules").iterdir()] == ["old"]


def test_a_package_that_a_landed_result_removed_passes_no_later_check(project):
    user = project.run("Use", "echo old > more.needs", check=CHECK)
    remover = project.run("Remove", "rm -r node_modules/old; : > old.needs", check=CHECK)
    assert project.client.land(remover.id, onto="night").landed
    [held] = project.client.land(user.id, onto="night", repairs=0).pending
    assert held.not_landed.reason == "check_failed"


def test_they_go_with_the_commit_until_the_user_installs_them_or_it_is_reverted(project):
    project.run("Add a", f"{install('a')}; echo a > a.needs", land="night", check=CHECK)
    b = project.run("Add b", f"{install('b')}; echo b > b.needs", land="night", check=CHECK)
    assert (seen_on(project, "night"), seen_on(project, "main")) == (["a1", "b1", "old1"], ["old1"])
    project.git("merge", "night")
    project.write({"node_modules/a/version": "a2\n"})
    assert seen_on(project, "main") == ["a2", "b1", "old1"]
    project.client.revert(b.id)
    assert seen_on(project, "main") == ["a2", "old1"]


def test_a_follow_ups_packages_count_only_once_it_has_landed(project):
    first = project.run("Add a", f"{install('a')}; echo a > a.needs")
    project.client.land(first.id, onto="night")
    second = project.run("Drop a", "rm -r node_modules/a a.needs", from_=first.id)
    assert seen_on(project, "night") == ["a1", "old1"]
    project.client.land(second.id, onto="night")
    assert seen_on(project, "night") == ["old1"]


def test_a_revert_is_checked_without_the_packages_that_it_takes_back(project):
    remover = project.run("Remove", "rm -r node_modules/old; : > old.needs", land="night", check=CHECK)
    assert project.client.revert(remover.id).commit
    adder = project.run("Add a", f"{install('a')}; echo a > a.needs", land="night", check=CHECK)
    project.run("Use a", "echo a > more.needs", land="night", check=CHECK)
    with pytest.raises(Conflict, match="fails"):
        project.client.revert(adder.id)


def test_a_revert_by_hand_counts_too(project):
    project.run("Swap", f"{install('a')}; rm -r node_modules/old; echo a > old.needs", land="main")
    project.git("revert", "--no-edit", "HEAD")
    assert seen_on(project, "main") == ["old1"]
    project.git("revert", "--no-edit", "HEAD")
    assert seen_on(project, "main") == ["a1"]


def test_a_package_that_was_only_edited_in_place_goes_with_the_commit(project):
    project.run("Patch", "echo old2 > node_modules/old/version; touch a", land="night", check=CHECK)
    assert seen_on(project, "night") == ["old2"]
