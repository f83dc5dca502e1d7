"""Names that are stored, and so must not follow a renamed class, field or module."""

import json

from agentkeep.jobs.registry import JOBS, OPERATIONS, UPLOADS
from agentkeep.stores.work import Job
from tests.formats.common import FIXTURES, class_of
from tests.released.surface.shapes import of_schema


def records():
    """The fields of each class of record, also those that its sample leaves null.

    A class is known by the label of its sample in tests/formats, which no rename changes.
    """
    samples = [
        each for path in sorted(FIXTURES.glob("*/records.json")) for each in json.loads(path.read_text()).items()
    ]
    kinds = {label: class_of(sample) for label, sample in samples}
    return {
        label: {"format": kind.FORMAT, "takes": of_schema(kind.model_json_schema())} for label, kind in kinds.items()
    }


def work():
    job = Job("KIND", "SUBJECT", "worker", "GROUP")
    return {
        "jobs": sorted(JOBS),
        "operations": sorted(OPERATIONS),
        "upload prefixes": sorted(UPLOADS),
        "message": json.loads(job.message().body),
    }
