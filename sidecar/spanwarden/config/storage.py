"""The `spool` and `files` sections."""

from spanwarden.config.values import Section, Size, setting


class Spool(Section):
    enabled: bool = setting(True, "Without the spool, senders are told to retry while the upstream is down.")
    max_size: Size = setting("1GiB", "The cap on each signal's backlog. Beyond it senders are told to retry.")


class Files(Section):
    max_size: Size = setting(
        "1GiB", "The cap on each signal's files. Beyond it senders are told to retry; nothing is deleted."
    )
