"""Gives each writing job a sandbox of its own, four at once.

    ohpack build recipes/ghostwriter/ohpack.toml -t ghostwriter --load
    uv run recipes/ghostwriter/example.py

Set LLM_MODEL, and LLM_API_KEY or LLM_BASE_URL as it needs. With no model, drafts are outlines.
"""

# /// script
# requires-python = ">=3.12"
# dependencies = ["openhands-workspace==1.58.2"]
# ///

import argparse
import io
import json
import os
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from openhands.sdk.workspace import FileOperationResult
    from openhands.workspace import DockerWorkspace

AT_ONCE = 4
MODEL_FILE = "/tmp/model.json"

# The SDK's own range overlaps the kernel's for outgoing connections, one of which can take a port
# that was just found free. Each job chooses among ports of its own, below that range.
FIRST_PORT = 20000
PORTS_FOR_A_JOB = 1000


def docker(*arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(["docker", *arguments], capture_output=True, text=True, check=False)


def platform_of(image: str) -> str:
    """Exits with a plain message unless Docker is there and has the image."""
    if not shutil.which("docker"):
        sys.exit("Docker is not available: the docker command is not installed.")
    if (version := docker("version")).returncode != 0:
        sys.exit(f"Docker is not available: start it, or set DOCKER_HOST.\n{version.stderr}")

    found = docker("image", "inspect", "--format", "{{.Os}}/{{.Architecture}}", "--", image)
    if found.returncode != 0:
        recipe = Path(__file__).with_name("ohpack.toml")
        sys.exit(f"Docker has no image {image}. Run: ohpack build {recipe} -t {image} --load")
    return found.stdout.strip()


def moved(result: "FileOperationResult") -> None:
    if not result.success:
        raise RuntimeError(f"cannot copy to {result.destination_path}: {result.error}")


def execute(workspace: "DockerWorkspace", command: str) -> str:
    result = workspace.execute_command(command, cwd="/workspace", timeout=900)
    if result.exit_code != 0:
        raise RuntimeError(f"`{command}` failed: {result.stderr.strip()}")
    return str(result.stdout)


def write(workspace: "DockerWorkspace", job: Path, out: Path) -> None:
    folder = f"/workspace/{job.stem}"
    command = ["ghostwriter", folder]
    moved(workspace.file_upload(job, f"{folder}/job.json"))

    if os.environ.get("LLM_MODEL"):
        # As a file, because `forward_env` would put the key on docker's command line.
        fields = ("model", "base_url", "api_key")
        settings = {name: os.environ.get(f"LLM_{name.upper()}") for name in fields}
        moved(workspace.file_upload(json.dumps(settings).encode(), MODEL_FILE))
        command += ["--model", MODEL_FILE]

    execute(workspace, shlex.join(command))
    for name in ("prompt.md", "draft.md", "review.md"):
        moved(workspace.file_download(f"{folder}/{name}", out / job.stem / name))


def write_together(jobs: list[Path], image: str, platform: str, out: Path) -> dict[str, str]:
    """The drafts that each finished job's workspace holds. One failure stops no other job."""
    # The import takes seconds, so it comes after the check for Docker.
    from openhands.workspace import DockerWorkspace
    from openhands.workspace.docker.workspace import find_available_tcp_port

    def start(job: Path) -> DockerWorkspace:
        lowest = FIRST_PORT + jobs.index(job) * PORTS_FOR_A_JOB
        workspace = DockerWorkspace(
            server_image=image,
            platform=platform,
            host_port=find_available_tcp_port(lowest, lowest + PORTS_FOR_A_JOB - 1),
            detach_logs=False,
            # Four servers that start together on a small machine can outlast the default wait.
            health_check_timeout=300,
        )
        write(containers.enter_context(workspace), job, out)
        return workspace

    # The SDK echoes every docker command's output.
    with redirect_stdout(io.StringIO()), ExitStack() as containers:
        with ThreadPoolExecutor(len(jobs)) as pool:
            outcomes = {job.stem: pool.submit(start, job) for job in jobs}

        # All have written and none has stopped, so a shared /workspace would show here.
        held = {}
        for name, outcome in outcomes.items():
            if fault := outcome.exception():
                print(f"{name} failed: {fault}", file=sys.stderr)
            else:
                held[name] = execute(outcome.result(), "echo */draft.md").strip()
    return held


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--image", default="ghostwriter")
    parser.add_argument("--jobs", type=Path, default=Path(__file__).with_name("jobs"))
    parser.add_argument("--out", type=Path, default=Path("out/drafts"))
    arguments = parser.parse_args()

    jobs = sorted(arguments.jobs.glob("*.json"))
    if not jobs:
        parser.error(f"{arguments.jobs} holds no job: each is a .json file")
    platform = platform_of(arguments.image)

    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("OPENHANDS_SUPPRESS_BANNER", "1")
    os.environ.setdefault("LOG_LEVEL", "WARNING")

    finished = 0
    for first in range(0, len(jobs), AT_ONCE):
        batch = jobs[first : first + AT_ONCE]
        for name, drafts in write_together(batch, arguments.image, platform, arguments.out).items():
            print(f"{name}: its /workspace holds {drafts}")
            finished += 1
    print(f"{finished} of {len(jobs)} drafts are in {arguments.out}")
    return 0 if finished == len(jobs) else 1


if __name__ == "__main__":
    sys.exit(main())
