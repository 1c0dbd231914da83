"""Plain HTTP clients for Anthropic and Gemini, with the same methods."""

import json

import httpx2

from tests.sandbox.conftest import User


class Front:
    def __init__(self, sandbox):
        self.box, self.faults = sandbox, sandbox.faults
        self.http = httpx2.Client(
            transport=sandbox.transport(), base_url="http://sandbox.invalid", headers=self.HEADERS
        )

    def set(self, **switches):
        for name, value in switches.items():
            setattr(self.faults, name, value)

    def requests(self, count=10, **extra):
        return {
            f"r{n}": self.request(User.prompt(f"text {n}", f"text {n + 1}"), **extra) for n in range(count)
        }

    def submit(self, requests=None):
        return self.create(requests).raise_for_status().json()

    def run(self, requests=None):
        """The result lines of a batch, by id."""
        lines = self.download(self.poll(self.submit(requests)).json()).raise_for_status().content.splitlines()
        return {line[self.ID]: line for line in map(json.loads, lines)}


class Anthropic(Front):
    HEADERS = {"x-api-key": "key", "anthropic-version": "2026-10-21"}  # noqa: RUF012
    BATCHES, ID, MODEL = "/v1/messages/batches", "custom_id", "claude-haiku-5-5"

    def request(self, prompt, cap=1000, **extra):
        return {
            "model": self.MODEL,
            "max_tokens": cap,
            "messages": [{"role": "user", "content": prompt}],
        } | extra

    def ask(self, **extra):
        return self.http.post("/v1/messages", json=self.request(User.prompt(), **extra))

    def create(self, requests=None):
        lines = [
            {"custom_id": id_, "params": params} for id_, params in (requests or self.requests()).items()
        ]
        return self.http.post(self.BATCHES, json={"requests": lines})

    def url(self, batch):
        return f"{self.BATCHES}/{batch['id']}"

    def poll(self, batch):
        return self.http.get(self.url(batch))

    def cancel(self, batch):
        return self.http.post(f"{self.url(batch)}/cancel")

    def download(self, batch):
        return self.http.get(f"{self.url(batch)}/results")

    def listed(self):
        return self.http.get(self.BATCHES).json()["data"]

    @staticmethod
    def text(line):
        return "".join(block.get("text", "") for block in line["result"]["message"]["content"])

    @staticmethod
    def error(line):
        return line["result"]["error"]["error"]["type"]


class Gemini(Front):
    HEADERS = {"x-goog-api-key": "key"}  # noqa: RUF012
    BATCHES, ID, MODEL = "/v1beta/batches", "key", "gemini-4-argon"

    def request(self, prompt, cap=1000, **extra):
        return {
            "contents": [{"parts": [{"text": prompt}]}],
            "generationConfig": {"maxOutputTokens": cap} | extra,
        }

    def ask(self, **extra):
        url = f"/v1beta/models/{self.MODEL}:generateContent"
        return self.http.post(url, json=self.request(User.prompt(), **extra))

    def create(self, requests=None):
        lines = [
            json.dumps({"key": id_, "request": body}) for id_, body in (requests or self.requests()).items()
        ]
        start = {"x-goog-upload-protocol": "resumable", "x-goog-upload-command": "start"}
        url = (
            self.http.post("/upload/v1beta/files", headers=start)
            .raise_for_status()
            .headers["x-goog-upload-url"]
        )
        last = {"x-goog-upload-offset": "0", "x-goog-upload-command": "upload, finalize"}
        file = self.http.post(url, headers=last, content="\n".join(lines)).raise_for_status().json()["file"]
        batch = {"displayName": "token", "inputConfig": {"fileName": file["name"]}}
        return self.http.post(f"/v1beta/models/{self.MODEL}:batchGenerateContent", json={"batch": batch})

    def url(self, batch):
        return f"/v1beta/{batch['name']}"

    def poll(self, batch):
        return self.http.get(self.url(batch))

    def cancel(self, batch):
        return self.http.post(f"{self.url(batch)}:cancel")

    def download(self, batch):
        return self.http.get(f"/download/v1beta/{batch['response']['responsesFile']}:download?alt=media")

    def listed(self):
        return self.http.get(self.BATCHES).json().get("operations", [])

    @staticmethod
    def text(line):
        parts = line["response"].get("candidates", [{}])[0].get("content", {}).get("parts", [])
        return "".join(part["text"] for part in parts if not part.get("thought"))

    @staticmethod
    def error(line):
        return line["error"]["code"]
