"""The Dockerfile, the Compose file and the manifests, as far as they go with no engine."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from typing import Any

import pytest
import yaml

from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.settings.loading import load_settings
from fleetpulse.streams.client import Client
from fleetpulse.streams.tools.local.ports import free_port
from tests.support.programs import require
from tests.support.waiting import wait_for
from tests.support.workers import Cluster

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
TOOLS = Path(sys.executable).parent
SECRETS = {"FLEETPULSE_TOKEN": "t0ken", "REDIS_PASSWORD": "r3dis", "GRAFANA_PASSWORD": "gr4fana"}
URL, PAGE = "json://127.0.0.1:8080/hook", "https://pulse.example.com/"
NOTIFY = {"COMPOSE_PROFILES": "notify", "FLEETPULSE_NOTIFY_URLS": URL, "FLEETPULSE_PAGE_URL": PAGE}


def run(*command: str | Path, **options: Any) -> str:
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def instructions(word: str) -> list[str]:
    """The arguments of each of the Dockerfile's instructions of one kind."""
    text = (DEPLOY / "Dockerfile").read_text().replace("\\\n", "")
    return re.findall(rf"^{word} (.*)", text, re.MULTILINE)


def image_environment() -> dict[str, str]:
    return dict(pair.split("=") for pair in instructions("ENV")[-1].split())


def compose_config(secrets: dict[str, str], *more: str | Path) -> Any:
    """Compose checks the file against its schema on the way."""
    command = (require("docker-compose"), "--env-file", os.devnull, "-f", DEPLOY / "compose.yml")
    return json.loads(run(*command, *more, "config", "--format", "json", env=secrets))


@pytest.fixture(scope="module")
def services() -> Any:
    return compose_config(SECRETS | NOTIFY)["services"]


@pytest.fixture(scope="module")
def manifests(tmp_path_factory: pytest.TempPathFactory) -> list[Any]:
    """With the optional notifier."""
    folder = shutil.copytree(DEPLOY / "kubernetes", tmp_path_factory.mktemp("deploy") / "copy")
    listing = folder / "kustomization.yaml"
    listing.write_text(listing.read_text().replace("# - notifier.yaml", "- notifier.yaml"))
    return list(yaml.safe_load_all(run(require("kubectl"), "kustomize", folder)))


def pod_settings(manifests: list[Any], kind: str) -> tuple[Any, Settings]:
    by_kind = {each["kind"]: each for each in manifests}
    pod = by_kind[kind]["spec"]["template"]["spec"]
    [container] = pod["containers"]
    assert container["envFrom"] == [
        {"configMapRef": {"name": by_kind["ConfigMap"]["metadata"]["name"]}}
    ]
    given = {
        "metadata.name": "fleetpulse-0",
        "token": "t0ken",
        "redis": "redis://redis:6379",
        "notify-urls": URL,
    }
    env = image_environment() | by_kind["ConfigMap"]["data"]
    for variable in container["env"]:
        for source in variable.get("valueFrom", {}).values():
            env[variable["name"]] = given.get(source.get("key") or source["fieldPath"], "secret")
        env.setdefault(variable["name"], variable.get("value"))
    return pod, load_settings(env=env)


def test_yamllint_is_quiet() -> None:
    rules = "{extends: default, rules: {document-start: disable, line-length: {max: 100}}}"
    files = [
        DEPLOY / name for name in ("compose.yml", "compose.receivers.yml", "kubernetes", "grafana")
    ]
    run(TOOLS / "yamllint", "--strict", "--config-data", rules, *files)


@pytest.mark.parametrize("missing", SECRETS)
def test_compose_has_no_default_secret(missing: str) -> None:
    with pytest.raises(AssertionError, match=missing):
        compose_config({name: value for name, value in SECRETS.items() if name != missing})


def test_compose_pins_images_mounts_what_exists_and_publishes_on_loopback(services: Any) -> None:
    for service in services.values():
        assert "build" in service or re.search(r":v?\d+\.\d+\.\d+", service["image"])
        assert {port["host_ip"] for port in service.get("ports", ())} <= {"127.0.0.1"}
        for volume in service.get("volumes", ()):
            assert volume["type"] == "volume" or Path(volume["source"]).exists()


def test_compose_has_a_redis_with_the_fix_for_cve_2025_49844(services: Any) -> None:
    major, minor, patch = map(int, re.findall(r"\d+", services["redis"]["image"])[:3])
    assert (major, minor) == (7, 4), "look up the first fixed release of this series"
    assert patch >= 6


def test_compose_gives_its_workers_valid_settings(services: Any) -> None:
    kafka = services["kafka"]["environment"]
    for name in ("worker-1", "worker-2"):
        settings = load_settings(env=image_environment() | services[name]["environment"])
        assert (settings.worker_id, settings.token) == (name, "t0ken")
        assert settings.redis == "redis://:r3dis@redis:6379/0"
        assert f"INTERNAL://{settings.broker}" in kafka["KAFKA_ADVERTISED_LISTENERS"].split(",")


def test_each_compose_worker_has_a_volume_of_its_own_that_it_can_write(services: Any) -> None:
    [user] = instructions("USER")
    for name in ("worker-1", "worker-2"):
        [volume] = services[name]["volumes"]
        folder = load_settings(env=services[name]["environment"]).data_dir
        assert (volume["source"], volume["target"]) == (name, folder)
        assert f"--from=build --chown={user} /opt/data {folder}" in instructions("COPY")


def test_compose_s_notifier_is_optional_and_is_not_taken_for_a_worker(services: Any) -> None:
    notifier = services["notifier"]
    settings = load_settings(env=image_environment() | notifier["environment"])
    assert (settings.notify_urls, settings.page_url) == ((URL,), PAGE)
    assert services["prometheus"]["environment"]["FLEETPULSE_PAGE_URL"] == PAGE
    assert notifier["healthcheck"] == {"disable": True}
    assert notifier["networks"] == {"default": None}
    assert [name for name, each in services.items() if URL in str(each)] == ["notifier"]
    assert "notifier" not in compose_config(SECRETS)["services"]


def test_compose_gives_alertmanager_its_template_and_the_example_s_secrets() -> None:
    config = compose_config(SECRETS, "-f", DEPLOY / "compose.receivers.yml")
    alertmanager = config["services"]["alertmanager"]
    [folder] = [Path(each["source"]) for each in alertmanager["volumes"] if each["type"] == "bind"]
    [template] = yaml.safe_load((folder / "alertmanager.yml").read_text())["templates"]
    assert (folder / template).is_file()
    files = re.findall(r"_file: (\S+)", (folder / "receivers.yml").read_text())
    assert set(files) == {f"/run/secrets/{each['source']}" for each in alertmanager["secrets"]}


def test_prometheus_finds_the_workers_and_the_token(services: Any, manifests: list[Any]) -> None:
    config = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
    [job] = [each for each in config["scrape_configs"] if each["job_name"] == "fleetpulse"]
    [discovery] = job["dns_sd_configs"]
    assert discovery["port"] == int(image_environment()["FLEETPULSE_PORT"])
    for name in ("worker-1", "worker-2"):
        assert services[name]["networks"]["default"]["aliases"] == discovery["names"]
    [secret] = services["prometheus"]["secrets"]
    assert job["authorization"]["credentials_file"] == f"/run/secrets/{secret['source']}"
    [headless] = [each for each in manifests if each.get("spec", {}).get("clusterIP") == "None"]
    assert [headless["metadata"]["name"]] == discovery["names"]
    assert headless["spec"]["publishNotReadyAddresses"]


@pytest.mark.slow
def test_the_manifests_fit_the_kubernetes_schemas(manifests: list[Any], tmp_path: Path) -> None:
    (tmp_path / "all.yaml").write_text(yaml.safe_dump_all(manifests))
    said = run(TOOLS / "kubernetes-validate", "--strict", "-k", "1.31", tmp_path / "all.yaml")
    assert said.count("INFO") == len(manifests)  # An unknown kind is only warned of.


def test_a_pod_gets_valid_settings_and_outlives_its_broker(manifests: list[Any]) -> None:
    pod, settings = pod_settings(manifests, "StatefulSet")
    [container] = pod["containers"]
    assert {"name": "data", "mountPath": settings.data_dir} in container["volumeMounts"]
    assert (settings.worker_id, settings.token) == ("fleetpulse-0", "t0ken")
    ports = {each["name"]: each["containerPort"] for each in container["ports"]}
    assert ports == {"http": settings.port, "grpc": settings.grpc_port}
    assert pod["enableServiceLinks"] is False
    assert instructions("USER") == ["{runAsUser}:{runAsGroup}".format(**pod["securityContext"])]
    probes = [container[f"{kind}Probe"] for kind in ("startup", "liveness", "readiness")]
    assert [each["httpGet"]["path"] for each in probes] == ["/healthz", "/healthz", "/readyz"]


def test_the_notifier_s_pod_is_optional_single_and_behind_no_service(manifests: list[Any]) -> None:
    pod, settings = pod_settings(manifests, "Deployment")
    assert settings.notify_urls == (URL,)
    assert settings.page_url
    assert [each["image"] for each in pod["containers"]] == ["fleetpulse:0.1.0"]
    [spec] = [each["spec"] for each in manifests if each["kind"] == "Deployment"]
    assert (spec["replicas"], spec["strategy"]["type"]) == (1, "Recreate")
    for service in (each for each in manifests if each["kind"] == "Service"):
        labels = spec["template"]["metadata"]["labels"]
        assert not service["spec"]["selector"].items() <= labels.items()
    assert "notifier" not in run(require("kubectl"), "kustomize", DEPLOY / "kubernetes")


@pytest.mark.parametrize(("suffix", "address"), [("", "10.96.0.7"), ("-redis", "fd00:10:96::7")])
def test_an_agent_starts_in_a_pod_that_is_linked_to_our_service(
    manifests: list[Any], monkeypatch: pytest.MonkeyPatch, suffix: str, address: str
) -> None:
    [service] = [m for m in manifests if m["kind"] == "Service" and "clusterIP" not in m["spec"]]
    name, links = service["metadata"]["name"] + suffix, {"SERVICE_HOST": address}
    for port in service["spec"]["ports"]:
        number = port["port"]
        url = f"tcp://[{address}]:{number}" if ":" in address else f"tcp://{address}:{number}"
        links |= {
            "SERVICE_PORT": number,
            f"SERVICE_PORT_{port['name']}": number,
            "PORT": url,
            f"PORT_{number}_TCP": url,
            f"PORT_{number}_TCP_PROTO": "tcp",
            f"PORT_{number}_TCP_PORT": number,
            f"PORT_{number}_TCP_ADDR": address,
        }
    for variable, value in links.items():
        monkeypatch.setenv(f"{name}_{variable}".upper().replace("-", "_"), str(value))
    Client(agent="builder").close()
    assert load_settings() == Settings()


@pytest.mark.slow
def test_the_health_check_needs_a_worker_but_no_token_or_broker(tmp_path: Path) -> None:
    _, *arguments = json.loads(instructions("HEALTHCHECK")[0].partition("CMD")[2])
    port = free_port()

    def is_healthy() -> bool:
        command, env = [sys.executable, *arguments], {"FLEETPULSE_PORT": str(port)}
        return subprocess.run(command, env=env, capture_output=True).returncode == 0

    assert not is_healthy()
    nowhere = f"127.0.0.1:{free_port()}"
    with closing(Cluster(Settings(broker=nowhere, token="t0ken"), tmp_path)) as cluster:
        cluster.worker(wait=False, port=port)
        wait_for(is_healthy, what="the health check to pass")


@pytest.mark.slow
@pytest.mark.thorough
def test_the_image_installs_from_just_what_it_copies(tmp_path: Path) -> None:
    """The build's own commands, with /opt moved to a temporary folder."""
    source = tmp_path / "source"
    source.mkdir()
    allowed = (ROOT / ".dockerignore").read_text().split()
    for *names, target in (each.split() for each in instructions("COPY") if "--from" not in each):
        for name in names:
            assert f"!{name}" in allowed
            copy = shutil.copytree if (ROOT / name).is_dir() else shutil.copy
            copy(ROOT / name, source / target)
    env = os.environ | {"PATH": f"{TOOLS}{os.pathsep}{os.environ['PATH']}", "UV_SYSTEM_CERTS": "1"}
    for script in instructions("RUN"):
        run("sh", "-c", script.replace("/opt/", f"{tmp_path}/"), cwd=source, env=env)
    shutil.rmtree(source)  # The final image has only the environment.

    [program], arguments = (json.loads(instructions(word)[0]) for word in ("ENTRYPOINT", "CMD"))
    installed = tmp_path / "fleetpulse" / "bin"
    assert "--broker" in run(installed / program, *arguments, "--help", cwd=tmp_path)
    run(installed / "python", "-c", "import fleetpulse.streams.cli.process.main", cwd=tmp_path)
