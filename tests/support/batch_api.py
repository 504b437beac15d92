"""The loopback server's batch endpoints, for both providers."""

import email
import json
import re

from support.dialects import DIALECTS, Refused, demand


class BatchApi:
    """A batch ends at its `polls`-th retrieval. Requests past the first `expire_after` get no reply."""

    def __init__(self, server):
        self.polls = 1
        self.expire_after = None
        self.created = {}
        self._server = server
        self._files = {}

    def handle(self, method, path, headers, raw):
        """The JSON or the bytes to answer with."""
        match method, path.strip("/").split("/")[1:]:
            case "POST", ["messages", "batches"]:
                rows = json.loads(raw)["requests"]
                return self._create("/v1/messages", [(row["custom_id"], row["params"]) for row in rows])
            case "POST", ["files"]:
                form = email.message_from_bytes(
                    f"Content-Type: {headers['Content-Type']}\r\n\r\n".encode() + raw
                )
                [file] = [part for part in form.get_payload() if part.get_filename()]
                return {"id": self._store(file.get_payload(decode=True)), "object": "file"}
            case "POST", ["batches"]:
                body = json.loads(raw)
                rows = [json.loads(line) for line in self._files[body["input_file_id"]].splitlines()]
                demand(all(row["url"] == body["endpoint"] for row in rows), "A line has another endpoint")
                return self._create(body["endpoint"], [(row["custom_id"], row["body"]) for row in rows])
            case "GET", (["messages", "batches", id_] | ["batches", id_]) if id_ in self.created:
                self.created[id_]["polls"] += 1
                return self._status(id_)
            case "GET", ["files", id_, "content"]:
                return self._files[id_]
        raise Refused(f"Not found: {path}", 404, "not_found_error")

    def _store(self, content):
        id_ = f"file-{len(self._files)}"
        self._files[id_] = content
        return id_

    def _create(self, path, rows):
        ids = [custom_id for custom_id, _ in rows]
        demand(
            len(set(ids)) == len(ids) and all(re.fullmatch(r"[\w-]{1,64}", i) for i in ids), "A bad custom_id"
        )
        demand(not any(body.get("stream") for _, body in rows), "A batch cannot stream")
        good, bad = [], []
        for number, (custom_id, body) in enumerate(rows):
            ok, row = self._result(path, body, self.expire_after is not None and number >= self.expire_after)
            # Results come in no promised order.
            (good if ok or path == "/v1/messages" else bad).insert(
                0, json.dumps({"custom_id": custom_id, **row})
            )
        files = [self._store("\n".join(lines).encode()) if lines else None for lines in (good, bad)]
        id_ = f"batch_{len(self.created)}"
        self.created[id_] = {"path": path, "polls": 0, "files": files, "size": len(rows)}
        return self._status(id_)

    def _result(self, path, body, expired):
        anthropic = path == "/v1/messages"
        if expired:
            error = {"code": "batch_expired", "message": "This request expired."}
            return False, {"result": {"type": "expired"}} if anthropic else {"response": None, "error": error}
        try:
            status, response = 200, self._server.answer(DIALECTS[path], body)[0]
        except Refused as refused:
            status, response = refused.status, DIALECTS[path].error(refused)
        if not anthropic:
            return status == 200, {"response": {"status_code": status, "body": response}, "error": None}
        result = (
            {"type": "succeeded", "message": response}
            if status == 200
            else {"type": "errored", "error": response}
        )
        return status == 200, {"result": result}

    def _status(self, id_):
        batch = self.created[id_]
        ended = batch["polls"] >= self.polls
        output, errors = batch["files"] if ended else (None, None)
        if batch["path"] == "/v1/messages":
            url = output and f"{self._server.url}/files/{output}/content"
            return {"id": id_, "processing_status": "ended" if ended else "in_progress", "results_url": url}
        status = "in_progress" if not ended else "completed" if self.expire_after is None else "expired"
        return {"id": id_, "status": status, "output_file_id": output, "error_file_id": errors}
