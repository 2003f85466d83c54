"""Keeps removed content in the user's own folder or bucket, and leaves references to it in the telemetry.

`formats` turns a trace's content into objects, which `keys` encrypts and `names` names by keyed hashes. The
encrypted objects of one request are joined in a pack (`packs`), and the `index` leads to them from trace,
conversation and user ids. The `uploader` makes them durable before the request is acknowledged: in the
`store` if it answers quickly, and otherwise in local `staging`, from which they are uploaded later. Writes to
the store go through the `archive`, which keeps erased content from coming back. `contents` reads and erases,
`retention` deletes by age, and `service` ties these together for a running server.
"""
