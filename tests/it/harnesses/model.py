"""A scripted model on loopback: `model.py PORT COMMAND` has any agent run COMMAND, and then stop.

It answers OpenAI's chat completions and responses, and Anthropic's messages. Its port is printed.
"""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

COMMAND = sys.argv[2]
CALL = "call_scripted"
USAGE = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}


def chat(request):
    """terminus-2 reads JSON out of the text. mini-swe-agent has a tool, and a word that ends it."""
    is_first = not any(message["role"] == "assistant" for message in request["messages"])
    if request.get("tools"):
        command = COMMAND if is_first else "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"
        function = {"name": "bash", "arguments": json.dumps({"command": command})}
        call = {"id": CALL, "type": "function", "function": function}
        message = {"content": "", "tool_calls": [call]}
    else:
        keys = [{"keystrokes": COMMAND + "\n", "duration": 3}] if is_first else []
        plan = {"analysis": "", "plan": "", "commands": keys, "task_complete": not is_first}
        message = {"content": json.dumps(plan)}
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", **message}}
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    return {"id": "c", "object": "chat.completion", "choices": [choice], "usage": usage}


def responses(request):
    """Codex."""
    if CALL in json.dumps(request["input"]):
        text = {"type": "output_text", "text": "done", "annotations": []}
        item = {"type": "message", "id": "m", "role": "assistant", "content": [text]}
    else:
        arguments = json.dumps({"cmd": COMMAND})
        item = {"type": "function_call", "call_id": CALL, "name": "exec_command"}
        item["arguments"] = arguments
    return [
        {"type": "response.created", "response": {"id": "r"}},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": {"id": "r", "usage": USAGE}},
    ]


def messages(request):
    """Claude Code."""
    has_bash = any(tool.get("name") == "Bash" for tool in request.get("tools", []))
    if has_bash and CALL not in json.dumps(request["messages"]):
        block, reason = ({"type": "tool_use", "id": CALL, "name": "Bash", "input": {}}, "tool_use")
        delta = {"type": "input_json_delta", "partial_json": json.dumps({"command": COMMAND})}
    else:
        block, reason = {"type": "text", "text": ""}, "end_turn"
        delta = {"type": "text_delta", "text": "done"}
    message = {"id": "m", "type": "message", "role": "assistant", "content": [], "usage": USAGE}
    return [
        {"type": "message_start", "message": {**message, "model": request["model"]}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": USAGE},
        {"type": "message_stop"},
    ]


class Handler(BaseHTTPRequestHandler):
    def log_request(self, *_):
        pass

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        routes = {"completions": chat, "responses": responses, "messages": messages}
        route = routes.get(self.path.split("?")[0].rsplit("/")[-1])
        if route is None:
            return self.send_error(404)

        reply = route(request)
        if isinstance(reply, list):
            events = (f"event: {it['type']}\ndata: {json.dumps(it)}\n\n" for it in reply)
            kind, body = "text/event-stream", "".join(events)
        else:
            kind, body = "application/json", json.dumps(reply)
        self.send_response(200)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())


server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
print(server.server_port, flush=True)
server.serve_forever()
