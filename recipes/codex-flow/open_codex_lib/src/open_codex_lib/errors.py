"""The failure that a task's owner can act on."""


class TaskError(Exception):
    """Its text becomes `error` in status.json."""
