"""Fields that a client sent in vain: those that the kind does not have, and those that the body has twice.

Either is most likely a typing mistake. The parameter `fieldValidation` says what follows: `Strict` refuses the
request, `Warn`, the default, answers with a warning for each, and `Ignore` drops them in silence.

Duplicates can be seen only while the text is read, and unknown fields only later, against the schema. So the first are
noted in the request, to be reported together with the second.
"""

import itertools
from collections.abc import Sequence
from typing import Any

from kubekit.apimachinery import json_codec
from kubekit.apimachinery.errors import BadRequest
from kubekit.apiserver.request import Request

_MOST_REPORTED = 100
_KEYS_OF_AN_OPERATION = ("op", "path", "from", "value")


def load_json(request: Request, body: bytes) -> Any:
    """Raises ValueError."""
    content = json_codec.load(body)
    if request.query.get("fieldValidation") != "Ignore":
        for path in itertools.islice(json_codec.duplicate_keys(body, content), _MOST_REPORTED):
            request.field_complaints.append(f'duplicate field "{path}"')
    return content


def note_duplicate_in_yaml(request: Request, line: int, key: str) -> None:
    if len(request.field_complaints) < _MOST_REPORTED:
        request.field_complaints.append(f'line {line}: key "{key}" already set in map')


def note_flaws_of_json_patch(request: Request, operations: Sequence[Any]) -> None:
    unknown = (
        f'unknown field "[{index}].{key}"'
        for index, operation in enumerate(operations)
        if isinstance(operation, dict)
        for key in operation
        if key not in _KEYS_OF_AN_OPERATION
    )
    complaints = [*request.field_complaints, *itertools.islice(unknown, _MOST_REPORTED)]
    request.field_complaints = [f"json patch {complaint}" for complaint in complaints]


def report(request: Request, unknown_paths: Sequence[str], trouble: str) -> None:
    """Raises BadRequest, whose message begins with `trouble`, if the client asked for that."""
    if not unknown_paths and not request.field_complaints:
        return
    complaints = [f'unknown field "{path}"' for path in unknown_paths[:_MOST_REPORTED]]
    complaints += request.field_complaints
    validation = request.query.get("fieldValidation")
    if validation == "Strict":
        raise BadRequest(f"{trouble}: strict decoding error: {', '.join(complaints)}")
    if validation != "Ignore":
        request.warnings += complaints
