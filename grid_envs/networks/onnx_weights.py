"""Reading an ONNX file together with the weights that it keeps in other files."""

from pathlib import Path

from grid_envs.errors import is_out_of_memory, needs_extra

_LOCATION = b"\x0a\x08location\x12"  # How protobuf writes the key of a tensor's external data.


def self_contained(content: bytes, path: Path) -> bytes:
    """Return the content of the file at `path`, with its external data inside.

    Given only the bytes, a runtime would look for that data in the working directory.
    """
    if _LOCATION not in content:  # Such a file plays with onnxruntime alone.
        return content
    with needs_extra("train"):
        import onnx

    try:
        model = onnx.load_model_from_string(content)
        onnx.load_external_data_for_model(model, str(path.absolute().parent))
        whole: bytes = model.SerializeToString()
    except Exception as error:  # The errors of onnx and of protobuf share no class.
        if is_out_of_memory(error):
            raise
        raise ValueError(
            f"{path} keeps its weights in another file, which must lie beside it, whole and "
            f"under 2 GB: {error}"
        ) from error
    return whole
