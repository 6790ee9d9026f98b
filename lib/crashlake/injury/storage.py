"""Fitted models as gzipped JSON, with arrays in NumPy's `.npy` format. Nothing is pickled."""

import base64
import gzip
import io
from typing import Annotated, Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import PlainSerializer, PlainValidator, TypeAdapter

FORMAT = "json+gzip"

Stored = TypeVar("Stored")


def _encode(array: NDArray[Any]) -> str:
    stream = io.BytesIO()
    np.save(stream, array, allow_pickle=False)
    return base64.b64encode(stream.getvalue()).decode()


def _decode(text: str) -> NDArray[Any]:
    return np.load(io.BytesIO(base64.b64decode(text)), allow_pickle=False)


Array = Annotated[NDArray[Any], PlainValidator(_decode), PlainSerializer(_encode)]


def dump(model: object) -> bytes:
    """The stored form of a dataclass."""
    return gzip.compress(TypeAdapter(type(model)).dump_json(model), compresslevel=1, mtime=0)


def load(kind: type[Stored], content: bytes) -> Stored:
    return TypeAdapter(kind).validate_json(gzip.decompress(content))
