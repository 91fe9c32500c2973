"""A fake `codex app-server`.

`FAKE_ACCOUNT` is its kind of login, `FAKE_LAYER` a configuration layer that it applies, and with
`FAKE_TOO_LATE` it refuses steering.
"""

import json
import os
import shlex
import uuid

from brain import Call, Conversation, Json
from vendor import Turn, send, serve, shell, text_of


class CodexTurn(Turn):
    id = ""

    def notify(self, method: str, **params: object) -> None:
        ids = {"threadId": self.conversation.id, "turnId": self.id}
        send({"method": method, "params": ids | params})

    def say(self, text: str) -> None:
        self.notify("item/agentMessage/delta", itemId="said", delta=text)

    def use_mcp(self, call: Call) -> str:
        item = {"type": "mcpToolCall", "id": call.id} | call.arguments
        self.notify("item/started", item=item)
        meta = {"codex_approval_kind": "mcp_tool_call", "tool_params": item.get("arguments")}
        params = {"serverName": item["server"], "_meta": meta}
        send({"id": 0, "method": "mcpServer/elicitation/request", "params": params})
        status = "completed" if self.answers.get()["result"]["action"] == "accept" else "failed"
        self.notify("item/completed", item=item | {"status": status})
        return status

    def use(self, call: Call) -> str:
        if call.name == "mcp":
            return self.use_mcp(call)
        if call.name == "patch":
            kind, facts = "fileChange", call.arguments
        else:
            command = shlex.join(["/bin/bash", "-lc", call.arguments["command"]])
            kind, facts = "commandExecution", {"command": command, "cwd": os.getcwd()}
        item = {"type": kind, "id": call.id} | facts
        self.notify("item/started", item=item)
        params = {"itemId": call.id} | ({} if call.name == "patch" else facts)
        send({"id": 0, "method": f"item/{kind}/requestApproval", "params": params})
        status, output = "declined", "declined"
        if self.answers.get()["result"]["decision"] == "accept":
            worked, output = shell(call.arguments.get("command", "echo patched"))
            status = "completed" if worked else "failed"
        self.notify("item/completed", item=item | {"status": status, "aggregatedOutput": output})
        return output

    def end(self, error: str | None) -> None:
        last = {"inputTokens": 100, "outputTokens": 10}
        self.notify("thread/tokenUsage/updated", tokenUsage={"last": last})
        status = "failed" if error else "completed"
        ended = {"id": self.id, "status": status, "error": {"message": error}}
        self.notify("turn/completed", turn=ended)


class Server:
    thread: Conversation
    turn: CodexTurn

    def handle(self, method: str, params: Json) -> Json:
        match method:
            case "config/read":
                return {"layers": [json.loads(os.environ.get("FAKE_LAYER", "{}"))]}
            case "account/read":
                kind = os.environ.get("FAKE_ACCOUNT", "chatgpt")
                return {"account": {"type": kind} if kind else None, "requiresOpenaiAuth": True}
            case "thread/start" | "thread/resume":
                self.thread = Conversation(params.get("threadId"))
                if told := params["developerInstructions"]:
                    self.thread.hear(told)
                return {"modelProvider": "openai"} | params | {"thread": {"id": self.thread.id}}
            case "model/list":
                return {"data": [{"model": "large"}]}
            case "turn/start":
                self.turn = CodexTurn(self.thread, text_of(params["input"]))
                self.turn.id = str(uuid.uuid4())
                self.turn.start()
                return {"turn": {"id": self.turn.id}}
            case "turn/steer":
                if "FAKE_TOO_LATE" in os.environ or params["expectedTurnId"] != self.turn.id:
                    raise LookupError("no active turn")
                self.turn.steering.append(lambda: text_of(params["input"]))
            case "turn/interrupt":
                ended = {"id": params["turnId"], "status": "interrupted"}
                self.turn.notify("turn/completed", turn=ended)
        return {}


server = Server()
serve(server.handle, lambda answer: server.turn.answers.put(answer))
