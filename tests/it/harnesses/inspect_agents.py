"""Has Inspect run the Claude Code and the Codex of the sandbox in compose.yaml."""

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_swe import claude_code, codex_cli

# Without a usage, the mock model downloads a tokenizer to count one.
reply = ModelOutput.from_content("mockllm", "hello from the mock")
reply.usage = ModelUsage(input_tokens=1, output_tokens=1, total_tokens=2)
model = get_model("mockllm/model", custom_outputs=[reply] * 20)

for agent in (claude_code, codex_cli):
    solver = agent(version="sandbox")
    task = Task(dataset=[Sample("Say hello.")], solver=solver, sandbox=("docker", "compose.yaml"))
    [log] = eval(task, model=model, display="none", time_limit=300)
    assert log.status == "success", log.error
    print(agent.__name__, "says", log.samples[0].output.completion)
