"""What `deploy/up` writes, and what Compose makes of it."""

import pytest

from tests.deploy.project import COMPOSE, GROUP_ID, USER_ID


@pytest.fixture
def workspace(tmp_path):
    (folder := tmp_path / "my #1 project").mkdir()
    return str(folder.resolve())


@pytest.fixture
def services(project, workspace):
    assert project.up(workspace).returncode == 0
    return project.services()


def test_one_command_starts_the_services_and_trusts_the_folder(project, workspace):
    said = project.up(workspace)

    assert project.docker_calls.read_text().splitlines() == [
        "compose up --build --detach --wait",
        "compose exec -T worker depute trust",
    ]
    assert project.services()["worker"]["working_dir"] == workspace
    assert project.settings.stat().st_mode & 0o777 == 0o600
    assert project.services()["redis"]["environment"]["REDISCLI_AUTH"] not in said.stdout + said.stderr


def test_the_containers_get_the_hosts_git_identity(project, workspace):
    assert "git has no user.name" in project.up(workspace).stderr
    project.run("git", "config", "--global", "user.name", "O'Owner $HOME")
    project.run("git", "config", "--global", "user.email", "owner@example.invalid")

    assert project.up().stderr == ""
    assert project.docker_calls.read_text().splitlines()[-2:] == [
        "compose exec -T worker git config --global -- user.name O'Owner $HOME",
        "compose exec -T worker git config --global -- user.email owner@example.invalid",
    ]


def test_a_project_can_bring_its_own_base_image_and_toolchain(project, services):
    assert services["worker"]["build"]["args"]["BASE"] == "node:22-bookworm-slim"
    project.change(DEPUTE_BASE_IMAGE="rust:1-bookworm", DEPUTE_TOOLCHAIN="'rustup component add clippy'")

    arguments = project.services()["worker"]["build"]["args"]

    assert (arguments["BASE"], arguments["TOOLCHAIN"]) == ("rust:1-bookworm", "rustup component add clippy")


def test_a_second_run_keeps_the_password_and_can_change_the_folder(project, services, tmp_path):
    (tmp_path / "other").mkdir()
    (tmp_path / "link").symlink_to("other")

    assert project.up().returncode == 0
    assert project.services() == services
    project.up(tmp_path / "link")

    assert project.services()["redis"] == services["redis"]
    assert project.services()["worker"]["working_dir"] == str((tmp_path / "other").resolve())


def test_it_refuses_no_folder_a_missing_one_and_root(project, workspace):
    assert "name the folder" in project.up().stderr
    assert "is not a folder" in project.up("absent").stderr
    project.stand_in("id", "echo 0")
    assert "as root" in project.up(workspace).stderr
    assert not project.settings.exists()
    assert not project.docker_calls.exists()


def test_compose_alone_says_what_to_run(project):
    assert "run deploy/up" in project.run(COMPOSE, "config").stderr


def test_every_service_has_a_health_check_and_publishes_only_on_loopback(services):
    assert [name for name, service in services.items() if service["healthcheck"]["test"]] == [*services]
    assert {name: [port["host_ip"] for port in each.get("ports", [])] for name, each in services.items()} == {
        "redis": ["127.0.0.1"],
        "web": ["127.0.0.1"],
        "worker": [],
    }


@pytest.mark.parametrize("name", ["worker", "web"])
def test_a_container_has_the_host_user_and_the_workspace_at_its_host_path(services, workspace, name):
    service = services[name]

    assert service["user"] == f"{USER_ID}:{GROUP_ID}"
    assert service["build"]["args"].items() >= {"USER_ID": USER_ID, "GROUP_ID": GROUP_ID}.items()
    assert {volume["target"]: volume["source"] for volume in service["volumes"]} == {
        "/data": "data",
        "/home/depute": "sign-ins",
        workspace: workspace,
    }


def test_settings_choose_the_workers_the_clis_and_their_keys(project, services):
    project.change(DEPUTE_WORKERS=3, DEPUTE_AGENT_CLIS='"one two"')
    (project.deploy / "agents.env").write_text("SOME_API_KEY=dummy\n")

    worker = project.services()["worker"]

    assert worker["command"][-2:] == ["--workers", "3"]
    assert worker["build"]["args"]["AGENT_CLIS"] == "one two"
    assert worker["environment"]["SOME_API_KEY"] == "dummy"
