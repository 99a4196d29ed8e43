# Made by scripts/python-stubs.
# ruff: noqa
# fmt: off
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor
ENGINE_FINGERPRINT: Engine
ENGINE_MEMORY: Engine
ENGINE_ROTATING: Engine
ENGINE_SCALABLE: Engine
ENGINE_SHARDED: Engine
ENGINE_UNSPECIFIED: Engine
FEATURE_BASE: Feature
FEATURE_FINGERPRINT_BITS: Feature
FEATURE_KEEP_TIMES: Feature
FEATURE_MARKED_UNIX_SECONDS: Feature
FEATURE_MAX_AGE_SECONDS: Feature
FEATURE_PAGES: Feature
FEATURE_POSITION: Feature
FEATURE_RULES: Feature
FEATURE_UNSPECIFIED: Feature
FILTER_STATE_FULL: FilterState
FILTER_STATE_JOURNAL_FAILING: FilterState
FILTER_STATE_LOW_ON_MEMORY: FilterState
FILTER_STATE_NEARLY_FULL: FilterState
FILTER_STATE_NOT_SERVED: FilterState
FILTER_STATE_OK: FilterState
FILTER_STATE_OUT_OF_MEMORY: FilterState
FILTER_STATE_SATURATED: FilterState
FILTER_STATE_SNAPSHOTS_FAILING: FilterState
FILTER_STATE_UNSPECIFIED: FilterState
PROFILE_AGGRESSIVE: Profile
PROFILE_HERITRIX: Profile
PROFILE_NONE: Profile
PROFILE_STANDARD: Profile
PROFILE_UNSPECIFIED: Profile
VERDICT_FORCED: Verdict
VERDICT_FORGOTTEN: Verdict
VERDICT_FULL: Verdict
VERDICT_INVALID: Verdict
VERDICT_NEW: Verdict
VERDICT_SEEN: Verdict
VERDICT_UNKNOWN: Verdict
VERDICT_UNSPECIFIED: Verdict
WHEN_FULL_GROW: WhenFull
WHEN_FULL_REFUSE: WhenFull
WHEN_FULL_UNSPECIFIED: WhenFull
WHEN_FULL_WARN: WhenFull

class Batch(_message.Message):
    __slots__ = ["base", "filter", "keys", "marked_unix_seconds", "max_age_seconds", "pages", "position", "request_id", "resend_age_ms", "uris"]
    BASE_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    KEYS_FIELD_NUMBER: _ClassVar[int]
    MARKED_UNIX_SECONDS_FIELD_NUMBER: _ClassVar[int]
    MAX_AGE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    PAGES_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    RESEND_AGE_MS_FIELD_NUMBER: _ClassVar[int]
    URIS_FIELD_NUMBER: _ClassVar[int]
    base: str
    filter: str
    keys: _containers.RepeatedScalarFieldContainer[bytes]
    marked_unix_seconds: _containers.RepeatedScalarFieldContainer[int]
    max_age_seconds: int
    pages: _containers.RepeatedCompositeFieldContainer[Page]
    position: bytes
    request_id: str
    resend_age_ms: int
    uris: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, filter: _Optional[str] = ..., uris: _Optional[_Iterable[str]] = ..., keys: _Optional[_Iterable[bytes]] = ..., request_id: _Optional[str] = ..., resend_age_ms: _Optional[int] = ..., base: _Optional[str] = ..., max_age_seconds: _Optional[int] = ..., marked_unix_seconds: _Optional[_Iterable[int]] = ..., position: _Optional[bytes] = ..., pages: _Optional[_Iterable[_Union[Page, _Mapping]]] = ...) -> None: ...

class CanonicalKeys(_message.Message):
    __slots__ = ["keys", "rejections"]
    KEYS_FIELD_NUMBER: _ClassVar[int]
    REJECTIONS_FIELD_NUMBER: _ClassVar[int]
    keys: _containers.RepeatedScalarFieldContainer[str]
    rejections: _containers.RepeatedCompositeFieldContainer[Rejection]
    def __init__(self, keys: _Optional[_Iterable[str]] = ..., rejections: _Optional[_Iterable[_Union[Rejection, _Mapping]]] = ...) -> None: ...

class Canonicalization(_message.Message):
    __slots__ = ["keep_fragment", "profile", "rules", "sort_query", "strip_params", "version"]
    KEEP_FRAGMENT_FIELD_NUMBER: _ClassVar[int]
    PROFILE_FIELD_NUMBER: _ClassVar[int]
    RULES_FIELD_NUMBER: _ClassVar[int]
    SORT_QUERY_FIELD_NUMBER: _ClassVar[int]
    STRIP_PARAMS_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    keep_fragment: bool
    profile: Profile
    rules: _containers.RepeatedCompositeFieldContainer[Rule]
    sort_query: bool
    strip_params: _containers.RepeatedCompositeFieldContainer[StripRule]
    version: int
    def __init__(self, profile: _Optional[_Union[Profile, str]] = ..., keep_fragment: bool = ..., sort_query: bool = ..., strip_params: _Optional[_Iterable[_Union[StripRule, _Mapping]]] = ..., version: _Optional[int] = ..., rules: _Optional[_Iterable[_Union[Rule, _Mapping]]] = ...) -> None: ...

class Counts(_message.Message):
    __slots__ = ["added", "count", "duplicates", "pending"]
    ADDED_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    DUPLICATES_FIELD_NUMBER: _ClassVar[int]
    PENDING_FIELD_NUMBER: _ClassVar[int]
    added: int
    count: int
    duplicates: int
    pending: int
    def __init__(self, count: _Optional[int] = ..., added: _Optional[int] = ..., duplicates: _Optional[int] = ..., pending: _Optional[int] = ...) -> None: ...

class DeleteSnapshotReply(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class DropFilterReply(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class Filter(_message.Message):
    __slots__ = ["advice", "counts", "effect", "estimated_error_rate", "estimated_pages_lost", "fill_ratio", "forgotten_sites", "load", "load_limit", "memory_bytes", "next_command", "problem", "saturated", "spec", "state"]
    ADVICE_FIELD_NUMBER: _ClassVar[int]
    COUNTS_FIELD_NUMBER: _ClassVar[int]
    EFFECT_FIELD_NUMBER: _ClassVar[int]
    ESTIMATED_ERROR_RATE_FIELD_NUMBER: _ClassVar[int]
    ESTIMATED_PAGES_LOST_FIELD_NUMBER: _ClassVar[int]
    FILL_RATIO_FIELD_NUMBER: _ClassVar[int]
    FORGOTTEN_SITES_FIELD_NUMBER: _ClassVar[int]
    LOAD_FIELD_NUMBER: _ClassVar[int]
    LOAD_LIMIT_FIELD_NUMBER: _ClassVar[int]
    MEMORY_BYTES_FIELD_NUMBER: _ClassVar[int]
    NEXT_COMMAND_FIELD_NUMBER: _ClassVar[int]
    PROBLEM_FIELD_NUMBER: _ClassVar[int]
    SATURATED_FIELD_NUMBER: _ClassVar[int]
    SPEC_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    advice: str
    counts: Counts
    effect: str
    estimated_error_rate: float
    estimated_pages_lost: float
    fill_ratio: float
    forgotten_sites: int
    load: int
    load_limit: int
    memory_bytes: int
    next_command: str
    problem: str
    saturated: bool
    spec: FilterSpec
    state: FilterState
    def __init__(self, spec: _Optional[_Union[FilterSpec, _Mapping]] = ..., counts: _Optional[_Union[Counts, _Mapping]] = ..., memory_bytes: _Optional[int] = ..., fill_ratio: _Optional[float] = ..., estimated_error_rate: _Optional[float] = ..., saturated: bool = ..., problem: _Optional[str] = ..., state: _Optional[_Union[FilterState, str]] = ..., effect: _Optional[str] = ..., advice: _Optional[str] = ..., next_command: _Optional[str] = ..., load: _Optional[int] = ..., load_limit: _Optional[int] = ..., estimated_pages_lost: _Optional[float] = ..., forgotten_sites: _Optional[int] = ...) -> None: ...

class FilterList(_message.Message):
    __slots__ = ["features", "filters"]
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    FILTERS_FIELD_NUMBER: _ClassVar[int]
    features: _containers.RepeatedScalarFieldContainer[Feature]
    filters: _containers.RepeatedCompositeFieldContainer[Filter]
    def __init__(self, filters: _Optional[_Iterable[_Union[Filter, _Mapping]]] = ..., features: _Optional[_Iterable[_Union[Feature, str]]] = ...) -> None: ...

class FilterName(_message.Message):
    __slots__ = ["filter"]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    filter: str
    def __init__(self, filter: _Optional[str] = ...) -> None: ...

class FilterSpec(_message.Message):
    __slots__ = ["canonicalization", "capacity", "engine", "error_rate", "fingerprint_bits", "hash_count", "hash_seed", "keep_times", "name", "shards", "slices", "when_full", "window_seconds"]
    CANONICALIZATION_FIELD_NUMBER: _ClassVar[int]
    CAPACITY_FIELD_NUMBER: _ClassVar[int]
    ENGINE_FIELD_NUMBER: _ClassVar[int]
    ERROR_RATE_FIELD_NUMBER: _ClassVar[int]
    FINGERPRINT_BITS_FIELD_NUMBER: _ClassVar[int]
    HASH_COUNT_FIELD_NUMBER: _ClassVar[int]
    HASH_SEED_FIELD_NUMBER: _ClassVar[int]
    KEEP_TIMES_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    SHARDS_FIELD_NUMBER: _ClassVar[int]
    SLICES_FIELD_NUMBER: _ClassVar[int]
    WHEN_FULL_FIELD_NUMBER: _ClassVar[int]
    WINDOW_SECONDS_FIELD_NUMBER: _ClassVar[int]
    canonicalization: Canonicalization
    capacity: int
    engine: Engine
    error_rate: float
    fingerprint_bits: int
    hash_count: int
    hash_seed: int
    keep_times: bool
    name: str
    shards: int
    slices: int
    when_full: WhenFull
    window_seconds: int
    def __init__(self, name: _Optional[str] = ..., engine: _Optional[_Union[Engine, str]] = ..., capacity: _Optional[int] = ..., error_rate: _Optional[float] = ..., hash_count: _Optional[int] = ..., shards: _Optional[int] = ..., window_seconds: _Optional[int] = ..., slices: _Optional[int] = ..., when_full: _Optional[_Union[WhenFull, str]] = ..., canonicalization: _Optional[_Union[Canonicalization, _Mapping]] = ..., hash_seed: _Optional[int] = ..., fingerprint_bits: _Optional[int] = ..., keep_times: bool = ...) -> None: ...

class FilterUpdate(_message.Message):
    __slots__ = ["add_rules", "add_strip_params", "filter", "remove_rules", "remove_strip_params", "when_full"]
    ADD_RULES_FIELD_NUMBER: _ClassVar[int]
    ADD_STRIP_PARAMS_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    REMOVE_RULES_FIELD_NUMBER: _ClassVar[int]
    REMOVE_STRIP_PARAMS_FIELD_NUMBER: _ClassVar[int]
    WHEN_FULL_FIELD_NUMBER: _ClassVar[int]
    add_rules: _containers.RepeatedCompositeFieldContainer[Rule]
    add_strip_params: _containers.RepeatedCompositeFieldContainer[StripRule]
    filter: str
    remove_rules: _containers.RepeatedCompositeFieldContainer[Rule]
    remove_strip_params: _containers.RepeatedCompositeFieldContainer[StripRule]
    when_full: WhenFull
    def __init__(self, filter: _Optional[str] = ..., when_full: _Optional[_Union[WhenFull, str]] = ..., add_rules: _Optional[_Iterable[_Union[Rule, _Mapping]]] = ..., remove_rules: _Optional[_Iterable[_Union[Rule, _Mapping]]] = ..., add_strip_params: _Optional[_Iterable[_Union[StripRule, _Mapping]]] = ..., remove_strip_params: _Optional[_Iterable[_Union[StripRule, _Mapping]]] = ...) -> None: ...

class FlushReply(_message.Message):
    __slots__ = ["flushed"]
    FLUSHED_FIELD_NUMBER: _ClassVar[int]
    flushed: int
    def __init__(self, flushed: _Optional[int] = ...) -> None: ...

class ForgetSiteReply(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class HostCount(_message.Message):
    __slots__ = ["host", "new_uris"]
    HOST_FIELD_NUMBER: _ClassVar[int]
    NEW_URIS_FIELD_NUMBER: _ClassVar[int]
    host: str
    new_uris: int
    def __init__(self, host: _Optional[str] = ..., new_uris: _Optional[int] = ...) -> None: ...

class HostList(_message.Message):
    __slots__ = ["hosts", "new_uris", "one_front_end", "seconds"]
    HOSTS_FIELD_NUMBER: _ClassVar[int]
    NEW_URIS_FIELD_NUMBER: _ClassVar[int]
    ONE_FRONT_END_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    hosts: _containers.RepeatedCompositeFieldContainer[HostCount]
    new_uris: int
    one_front_end: bool
    seconds: int
    def __init__(self, hosts: _Optional[_Iterable[_Union[HostCount, _Mapping]]] = ..., new_uris: _Optional[int] = ..., seconds: _Optional[int] = ..., one_front_end: bool = ...) -> None: ...

class ListFiltersRequest(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class Page(_message.Message):
    __slots__ = ["base", "count"]
    BASE_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    base: str
    count: int
    def __init__(self, base: _Optional[str] = ..., count: _Optional[int] = ...) -> None: ...

class Rejection(_message.Message):
    __slots__ = ["index", "reason"]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    index: int
    reason: str
    def __init__(self, index: _Optional[int] = ..., reason: _Optional[str] = ...) -> None: ...

class Rule(_message.Message):
    __slots__ = ["host", "name", "pattern", "replacement"]
    HOST_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    PATTERN_FIELD_NUMBER: _ClassVar[int]
    REPLACEMENT_FIELD_NUMBER: _ClassVar[int]
    host: str
    name: str
    pattern: str
    replacement: str
    def __init__(self, name: _Optional[str] = ..., pattern: _Optional[str] = ..., replacement: _Optional[str] = ..., host: _Optional[str] = ...) -> None: ...

class Site(_message.Message):
    __slots__ = ["filter", "host", "path_prefix", "request_id"]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    HOST_FIELD_NUMBER: _ClassVar[int]
    PATH_PREFIX_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    filter: str
    host: str
    path_prefix: str
    request_id: str
    def __init__(self, filter: _Optional[str] = ..., host: _Optional[str] = ..., path_prefix: _Optional[str] = ..., request_id: _Optional[str] = ...) -> None: ...

class SnapshotChunk(_message.Message):
    __slots__ = ["crc32", "data", "offset", "total_bytes"]
    CRC32_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    TOTAL_BYTES_FIELD_NUMBER: _ClassVar[int]
    crc32: int
    data: bytes
    offset: int
    total_bytes: int
    def __init__(self, offset: _Optional[int] = ..., data: _Optional[bytes] = ..., crc32: _Optional[int] = ..., total_bytes: _Optional[int] = ...) -> None: ...

class SnapshotInfo(_message.Message):
    __slots__ = ["count", "created_unix_ms", "name", "size_bytes"]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    CREATED_UNIX_MS_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    SIZE_BYTES_FIELD_NUMBER: _ClassVar[int]
    count: int
    created_unix_ms: int
    name: str
    size_bytes: int
    def __init__(self, name: _Optional[str] = ..., count: _Optional[int] = ..., size_bytes: _Optional[int] = ..., created_unix_ms: _Optional[int] = ...) -> None: ...

class SnapshotList(_message.Message):
    __slots__ = ["snapshots"]
    SNAPSHOTS_FIELD_NUMBER: _ClassVar[int]
    snapshots: _containers.RepeatedCompositeFieldContainer[SnapshotInfo]
    def __init__(self, snapshots: _Optional[_Iterable[_Union[SnapshotInfo, _Mapping]]] = ...) -> None: ...

class SnapshotName(_message.Message):
    __slots__ = ["filter", "name"]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    filter: str
    name: str
    def __init__(self, filter: _Optional[str] = ..., name: _Optional[str] = ...) -> None: ...

class SnapshotUpload(_message.Message):
    __slots__ = ["chunk", "filter", "replace"]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    REPLACE_FIELD_NUMBER: _ClassVar[int]
    chunk: SnapshotChunk
    filter: str
    replace: bool
    def __init__(self, filter: _Optional[str] = ..., replace: bool = ..., chunk: _Optional[_Union[SnapshotChunk, _Mapping]] = ...) -> None: ...

class StripRule(_message.Message):
    __slots__ = ["host", "name"]
    HOST_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    host: str
    name: str
    def __init__(self, name: _Optional[str] = ..., host: _Optional[str] = ...) -> None: ...

class Verdicts(_message.Message):
    __slots__ = ["features", "incomplete", "marked_unix_seconds", "position", "rejections", "resolved", "saturated", "stale", "verdicts"]
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    INCOMPLETE_FIELD_NUMBER: _ClassVar[int]
    MARKED_UNIX_SECONDS_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    REJECTIONS_FIELD_NUMBER: _ClassVar[int]
    RESOLVED_FIELD_NUMBER: _ClassVar[int]
    SATURATED_FIELD_NUMBER: _ClassVar[int]
    STALE_FIELD_NUMBER: _ClassVar[int]
    VERDICTS_FIELD_NUMBER: _ClassVar[int]
    features: _containers.RepeatedScalarFieldContainer[Feature]
    incomplete: bool
    marked_unix_seconds: _containers.RepeatedScalarFieldContainer[int]
    position: bytes
    rejections: _containers.RepeatedCompositeFieldContainer[Rejection]
    resolved: _containers.RepeatedScalarFieldContainer[str]
    saturated: bool
    stale: bool
    verdicts: _containers.RepeatedScalarFieldContainer[Verdict]
    def __init__(self, verdicts: _Optional[_Iterable[_Union[Verdict, str]]] = ..., rejections: _Optional[_Iterable[_Union[Rejection, _Mapping]]] = ..., saturated: bool = ..., resolved: _Optional[_Iterable[str]] = ..., marked_unix_seconds: _Optional[_Iterable[int]] = ..., position: _Optional[bytes] = ..., stale: bool = ..., incomplete: bool = ..., features: _Optional[_Iterable[_Union[Feature, str]]] = ...) -> None: ...

class Verdict(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Feature(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Engine(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class WhenFull(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Profile(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class FilterState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
