"""One agent's memory, through its routes."""

import base64
import json


def wire(files):
    def encoded(content):
        return {"text": content} if isinstance(content, str) else {"base64": base64.b64encode(content).decode()}

    return {path: None if content is None else encoded(content) for path, content in files.items()}


def workflow(memory):
    return f"---\non: push\ntools:\n  repo-memory: {json.dumps(memory)}\n---\nDo the work.\n".encode()


class Memory:
    """`settings` are frontmatter keys, with underscores for hyphens."""

    def __init__(self, api, repo, name="scout", profile="standard", **settings):
        self.agent = api.agent(name, repo=repo, profile=profile)
        self.applied = self.configure(**settings) if settings else None

    def configure(self, **settings):
        return self.agent.put("/workflow", workflow({k.replace("_", "-"): v for k, v in settings.items()})).ok()

    def get(self, route="", **query):
        return self.agent.get(f"/memories/default{route}", **query)

    def post(self, route, data=None, **query):
        return self.agent.post(f"/memories/default{route}", data, **query)

    def send(self, files, base, message=None, **query):
        return self.post("/commits", {"base": base, "files": wire(files), "message": message}, **query)

    def save(self, files, **options):
        """Check out, change, and wait for the push."""
        return self.send(files, self.head(), wait="push", **options)

    def append(self, path, text):
        """Add to the end of a file as it now is, and give the commit."""
        return self.send({path: self.texts().get(path, "") + text}, self.head()).ok()["commit"]

    def hold(self, held_id, files, base):
        change = {"memory": "default", "base": base, "files": wire(files), "reason": "The command failed."}
        return self.agent.put(f"/held/{held_id}", change).ok()

    def held(self):
        return [each["id"] for each in self.agent.get("/held").ok()["held"]]

    def head(self):
        return self.get().ok()["commit"]

    def texts(self):
        return {path: file["text"] for path, file in self.get().ok()["files"].items()}

    def status(self):
        return self.get("/status").ok()
