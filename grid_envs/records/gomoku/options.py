"""The env options that follow from a rule that a caller names, such as by `--rule`."""

from grid_envs.records.record import Record


def rule_options(rule: str | None) -> dict[str, object]:
    """The env options that a `rule` argument stands for."""
    return {} if rule is None else {"rule": rule}


def carried_options(record: Record, env_id: str, rule: str | None) -> dict[str, object]:
    """The options that come with a record's position, when an ID of its family plays on from it.

    Another ID than the record's brings its own rules, except for the board's size and a named rule.
    """
    if record.env_id == env_id:
        return record.options
    carried = {"size", *rule_options(rule)}
    return {name: value for name, value in record.options.items() if name in carried}
