"""The `history` section."""

from spanwarden.config.values import Duration, Section, Size, setting


class History(Section):
    retention: Duration = setting("7d", "How long traces and totals are kept.", gt=0)
    max_size: Size = setting("256MiB", "The cap on the file. At the cap, healthy traces go first.")
