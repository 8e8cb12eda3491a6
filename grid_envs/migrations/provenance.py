"""Reading the notes in which models of earlier releases say what they were trained on."""

from collections.abc import Mapping


def upgrade_note(note: Mapping[str, object]) -> dict[str, object]:
    """Return the fields of a `Provenance` in today's form.

    Releases up to 0.3 stored the discount as one number. A negative number counted for each move,
    and any other for a round of all seats' moves.
    """
    discount = note.get("discount")
    if not isinstance(discount, int | float):
        return dict(note)
    per = "move" if discount < 0 else "round"
    return {**note, "discount": {"factor": abs(discount), "per": per}}
