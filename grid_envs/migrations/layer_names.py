"""The class names that a 0.3 model.zip lists for its layers and optimizer, to check a resume."""

from collections.abc import Collection

_RENAMED = {"_Scorer": "_ValueNetwork", "_Patterns": "PatternReader", "_Round": "MessageRound"}


def upgrade_layer_names(saved: Collection[str], current: Collection[str]) -> set[str]:
    """Return today's names for the saved ones. `current` has those of the model that resumes."""
    names = {_RENAMED.get(name, name) for name in saved}
    # `AfterstatePolicy` learnt by Adam. Its default is now Muon, which can go on from Adam's state.
    if "_Scorer" in saved and "Adam" in saved and "Muon" in current:
        names.remove("Adam")
        names.add("Muon")
    return names
