"""Serialize and deserialize NumPy arrays and scalars, SciPy sparse matrices and PyTorch tensors."""

import math
import re
import sys
from functools import lru_cache
from typing import Any

from grader.values.schema import (
    MAX_BYTES,
    ArrayValue,
    InvalidMessageError,
    NotSerializableError,
    PartDeserializer,
    PartSerializer,
    ScalarValue,
    SparseValue,
)

_DTYPE_PATTERN = re.compile(r"\|O|[<>|][biufcSU]\d{1,8}|[<>][Mm]8(\[\d{0,4}[a-zA-Z]{1,2}\])?")
_SPARSE_TYPE_PATTERN = re.compile(r"(csr|csc|coo|lil|dok|bsr|dia)_(matrix|array)")
_MAX_SPARSE_DIMENSION = 2**25  # some formats allocate an index entry per row
_MAX_LIL_DIMENSION = 2**20  # the LIL format allocates Python lists per row


def serialize_numpy(value: Any, serializer: PartSerializer) -> ArrayValue | ScalarValue:
    numpy = sys.modules["numpy"]
    if type(value) is numpy.ndarray:
        return _serialize_array("ndarray", value, serializer)
    if isinstance(value, numpy.generic):
        return _serialize_array("scalar", numpy.asarray(value), serializer)
    if type(value) is numpy.matrix:
        return _serialize_array("matrix", numpy.asarray(value), serializer)
    if isinstance(value, numpy.dtype) and _DTYPE_PATTERN.fullmatch(value.str):
        return ScalarValue("dtype", [value.str])
    raise NotSerializableError


def serialize_sparse(matrix: Any, serializer: PartSerializer) -> SparseValue:
    type_name = type(matrix).__name__
    if not _SPARSE_TYPE_PATTERN.fullmatch(type_name) or not _is_shape_allowed(type_name, matrix.shape):
        raise NotSerializableError
    coo_matrix = matrix.tocoo()
    coo_arrays = (coo_matrix.row, coo_matrix.col, coo_matrix.data)
    parts = [_serialize_array("ndarray", array, serializer) for array in coo_arrays]
    return SparseValue(type_name, (int(matrix.shape[0]), int(matrix.shape[1])), *parts)


def serialize_tensor(tensor: Any, serializer: PartSerializer) -> ArrayValue:
    """Serialize a plain leaf `tensor`.

    Raise NotSerializableError for a subclass such as Parameter, or a tensor with a `grad` or `grad_fn`: a copy would
    be detached from its autograd graph.
    """
    if type(tensor) is not sys.modules["torch"].Tensor or tensor.grad_fn is not None or tensor.grad is not None:
        raise NotSerializableError
    try:
        array = tensor.detach().numpy()
    except (TypeError, RuntimeError) as error:  # NumPy does not support the tensor's layout or dtype
        raise NotSerializableError from error
    return _serialize_array("tensor with gradient" if tensor.requires_grad else "tensor", array, serializer)


def _serialize_array(kind: Any, array: Any, serializer: PartSerializer) -> ArrayValue:
    dtype, shape = array.dtype.str, list(array.shape)
    if not _DTYPE_PATTERN.fullmatch(dtype) or array.ndim > 32 or max(shape, default=0) >= 2**31:
        raise NotSerializableError
    if array.dtype.kind == "O":
        return ArrayValue(kind, dtype, shape, objects=serializer.serialize_items(array.flat, array.size))
    return ArrayValue(kind, dtype, shape, serializer.create_blob(array.nbytes, array.tobytes))


@lru_cache
def parse_dtype(name: str) -> Any:
    """Return the NumPy dtype `name`. Raise InvalidMessageError unless it is a plain, unstructured dtype."""
    import numpy

    if not _DTYPE_PATTERN.fullmatch(name):
        raise InvalidMessageError(f"Unsupported dtype {name[:60]!r}")
    return numpy.dtype(name)


def deserialize_array(value: ArrayValue, deserializer: PartDeserializer) -> Any:
    """Return the array, scalar, matrix or tensor in `value`. A tensor becomes an array unless PyTorch is loaded."""
    import numpy

    dtype = parse_dtype(value.dtype)
    # A zero dimension counts as 1, or an empty array could have other dimensions of any size.
    if math.prod(dimension or 1 for dimension in value.shape) > MAX_BYTES:
        raise InvalidMessageError(f"Array shape {value.shape} exceeds the limit of {MAX_BYTES} items")
    if dtype.kind == "O":
        array = numpy.fromiter(deserializer.deserialize_items(value.objects), object, len(value.objects))
    else:
        array = numpy.frombuffer(value.blob.data if value.blob else b"", dtype).copy()
    array = array.reshape(value.shape)
    if dtype.kind == "U" and array.size and array.ravel().view(f"{value.dtype[0]}u4").max() > sys.maxunicode:
        raise InvalidMessageError(f"Array of dtype {value.dtype!r} contains an invalid code point")
    if value.kind == "scalar":
        return array[()]
    if value.kind == "matrix":
        return array.view(numpy.matrix)
    if value.kind != "ndarray" and "torch" in sys.modules:  # a message must not trigger the import of torch
        return sys.modules["torch"].from_numpy(array).requires_grad_(value.kind == "tensor with gradient")
    return array


def deserialize_sparse(value: SparseValue, deserializer: PartDeserializer) -> Any:
    import scipy.sparse

    match = _SPARSE_TYPE_PATTERN.fullmatch(value.kind)
    if not match or not _is_shape_allowed(value.kind, value.shape):
        raise InvalidMessageError(f"Unsupported sparse matrix: kind={value.kind!r}, shape={value.shape}")
    rows, columns, data = deserializer.deserialize_items([value.rows, value.columns, value.data])
    coo_class = scipy.sparse.coo_matrix if match[2] == "matrix" else scipy.sparse.coo_array
    coo_matrix = coo_class((data, (rows, columns)), shape=value.shape)  # the constructor bounds-checks every index
    # The DIA format allocates a full row for each distinct diagonal.
    if match[1] == "dia" and len(set((columns - rows).tolist())) * value.shape[1] * data.itemsize > MAX_BYTES:
        raise InvalidMessageError(f"A {value.kind} of shape {value.shape} would need over {MAX_BYTES} bytes")
    return coo_matrix.asformat(match[1])


def _is_shape_allowed(type_name: str, shape: tuple[int, ...]) -> bool:
    max_dimension = _MAX_LIL_DIMENSION if type_name.startswith("lil") else _MAX_SPARSE_DIMENSION
    return len(shape) == 2 and max(shape) <= max_dimension
