"""Has Inspect run the Claude Code and the Codex of the sandbox in compose.yaml."""

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_swe import claude_code, codex_cli

for agent in (claude_code, codex_cli):
    solver = agent(version="sandbox")
    task = Task(dataset=[Sample("Say hello.")], solver=solver, sandbox=("docker", "compose.yaml"))
    [log] = eval(task, model="mockllm/model", display="none", time_limit=300)
    assert log.status == "success", log.error
    print(agent.__name__, "says", log.samples[0].output.completion)
