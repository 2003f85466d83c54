import json

from spanwarden.config.vault import VaultSection
from spanwarden.otlp.messages import REQUESTS
from spanwarden.vault.archive import Archive
from spanwarden.vault.contents import Contents
from spanwarden.vault.keys import create_key_file, load_keys
from spanwarden.vault.staging import Staging
from tests.support.builders import plain, records, span

SECRET = "the secret is xk9marker"
MARKER = b"xk9marker"
INPUT = "gen_ai.input.messages"
INPUT_REF = INPUT + "_ref"


def messages(text=SECRET):
    return json.dumps([{"role": "user", "parts": [{"type": "text", "content": text}]}])


def chat(text=SECRET, attributes=None, **fields):
    return span("chat", {"gen_ai.operation.name": "chat", INPUT: messages(text)} | (attributes or {}), **fields)


def settings(folder, **more):
    """The `vault` section for an encrypted folder, or whatever `more` makes of it."""
    section = {"path": str(folder / "store")} | more
    if section.get("encryption") != "none" and "key_file" not in section:
        section["key_file"] = str(folder / "key")
        if not (folder / "key").exists():
            create_key_file(folder / "key")
    return section


def open_archive(section):
    section = VaultSection.model_validate(section)
    return Archive(section, load_keys(section))


def open_contents(section, data_dir):
    return Contents(open_archive(section), Staging(data_dir))


def files(folder, pattern="*"):
    return {path: path.read_bytes() for path in folder.rglob(pattern) if path.is_file()}


def nodes(request):
    """Each span or log record, and each event."""
    return [node for record in records(request) for node in (record, *getattr(record, "events", ()))]


def references(node):
    return {key: value for key, value in plain(node.attributes).items() if key.endswith("_ref")}


def parse(signal, data):
    return REQUESTS[signal].FromString(data)
