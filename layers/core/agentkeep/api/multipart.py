"""A file that may come as a request's whole body, or as one field of a form."""

from email.message import Message
from email.parser import BytesHeaderParser

from agentkeep.api.http import Request
from agentkeep.errors import Invalid

FORM = "multipart/form-data"
MAX_FIELDS = 20
MAX_FIELD_HEADER_BYTES = 16_000


def file_in(request: Request, field: str) -> bytes:
    kind = Message()
    kind["Content-Type"] = request.headers.get("content-type", "")
    if kind.get_content_type() != FORM:
        return request.body
    boundary = (kind.get_boundary() or "").encode(errors="replace")
    *parts, end = (b"\r\n" + request.body).split(b"\r\n--" + boundary, MAX_FIELDS + 1)
    if not boundary or not parts or not end.startswith(b"--"):
        raise Invalid(f"The form is cut short, or has no boundary, or more than {MAX_FIELDS} fields. Send it again.")
    fields = [_field(part) for part in parts[1:]]
    if [name for name, _ in fields] != [field]:
        # Another field would be a setting that silently does nothing.
        raise Invalid(f"The form must have one field, named {field}: curl -F {field}=@FILE. Options go in the URL.")
    return fields[0][1]


def _field(part: bytes) -> tuple[object, bytes]:
    head, _, content = part.partition(b"\r\n\r\n")
    headers = BytesHeaderParser().parsebytes(head[:MAX_FIELD_HEADER_BYTES].lstrip())
    return headers.get_param("name", header="content-disposition"), content
