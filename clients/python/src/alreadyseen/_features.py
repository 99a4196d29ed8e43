"""Refusing to use a field that an older server would ignore."""

from __future__ import annotations

from collections.abc import Container, Mapping

from alreadyseen._errors import Error
from alreadyseen.v1 import alreadyseen_pb2 as pb

# For each field that a call uses, by its name in the API, the feature that the server must list.
Needs = Mapping[str, int]


def check_features(needs: Needs, offered: Container[int]) -> None:
    for field, feature in needs.items():
        if feature not in offered:
            message = f"the server is too old for {field}; upgrade the server"
            raise Error(message, "FAILED_PRECONDITION")


def needs_of_batch(batch: pb.Batch) -> dict[str, int]:
    needs: dict[str, int] = {}
    if batch.base:
        needs["base"] = pb.FEATURE_BASE
    if batch.pages:
        needs["pages"] = pb.FEATURE_PAGES
    if batch.max_age_seconds:
        needs["max_age_seconds"] = pb.FEATURE_MAX_AGE_SECONDS
    if batch.marked_unix_seconds:
        needs["marked_unix_seconds"] = pb.FEATURE_MARKED_UNIX_SECONDS
    return needs


def needs_of_spec(spec: pb.FilterSpec) -> Needs:
    """A new value of an old field, such as an engine, needs none: any server refuses it by name."""
    fields = {
        "fingerprint_bits": (spec.fingerprint_bits, pb.FEATURE_FINGERPRINT_BITS),
        "keep_times": (spec.keep_times, pb.FEATURE_KEEP_TIMES),
        "rules": (spec.canonicalization.rules, pb.FEATURE_RULES),
    }
    return {name: feature for name, (value, feature) in fields.items() if value}
