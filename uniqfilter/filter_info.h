// What can be told about a filter and its snapshots.
#pragma once

#include "engines/verdict.h"
#include "uniqfilter/filter_spec.h"

// The wire contract's Counts says what each one means.
typedef struct {
    uint64_t count;
    uint64_t added;
    uint64_t duplicates;
    uint64_t pending;
} Counts;

// Totals since the filter was opened.
typedef struct {
    uint64_t verdicts[VERDICT_LIMIT]; // By Verdict, over all operations, without repeated answers.
    uint64_t resends;                 // Batches answered from the reply cache.
    uint64_t late_resends;            // Resends that reached back past it.
    uint64_t pattern_limit_hits;      // URIs for which a rule's pattern was skipped.
} Activity;

typedef struct {
    bool on_cluster;          // The nodes do the storing, so the rest is zero.
    bool durable;             // False on an ephemeral server, where the rest is zero.
    bool failing;             // Changes are being refused because of the disk.
    uint64_t journal_bytes;   // Written since the last automatic snapshot.
    int64_t journal_lag_ms;   // How long the oldest unsynced change has waited.
    int64_t snapshot_unix_ms; // When the last automatic snapshot was taken.
    int64_t snapshot_took_ms; // How long it took; 0 if this process has taken none.
    uint64_t snapshot_failures;
    bool snapshots_failing; // The last attempt at an automatic one failed.
} StorageInfo;

// Why a filter answers FULL.
typedef enum {
    FULL_CAUSE_NONE,
    FULL_CAUSE_CAPACITY,
    FULL_CAUSE_MEMORY,
} FullCause;

// The values are those of the wire contract, which says what each one means.
typedef enum {
    STATE_UNSPECIFIED = 0,
    STATE_OK = 1,
    STATE_NEARLY_FULL = 2,
    STATE_LOW_ON_MEMORY = 3,
    STATE_SNAPSHOTS_FAILING = 4,
    STATE_FULL = 5,
    STATE_SATURATED = 6,
    STATE_OUT_OF_MEMORY = 7,
    STATE_JOURNAL_FAILING = 8,
    STATE_NOT_SERVED = 9,
    STATE_LIMIT,
} FilterState;

// filter_state.h makes one.
typedef struct {
    FilterState state;
    char effect[256];  // What is happening to new URLs.
    char advice[256];  // What to do. Empty if the state is OK.
    char command[256]; // The command to run next. Empty if the state is OK.
} StateReport;

typedef struct {
    FilterSpec spec;
    // Why the filter is not served, or NULL. If it is set, the only other fields are spec.name,
    // has_lost_data and report.
    const char *problem;
    bool has_lost_data;
    Counts counts;
    uint64_t memory_bytes;
    uint64_t forgotten;       // Entries in the forgotten set.
    uint64_t forgotten_sites; // Entries that count against SITES_MAX_ENTRIES.
    // Insertions that count against spec.engine.capacity: for rotating, those of the last window.
    uint64_t load;
    // The load at which it has no more room: its capacity or, if it grows, what fits in memory.
    uint64_t load_limit;
    double fill_ratio;
    double estimated_error_rate;
    double estimated_pages_lost; // Over the filter's life, or since it was cleared.
    bool saturated;
    FullCause full_cause; // Set from a FULL verdict until there is a sign of room.
    Activity activity;
    StorageInfo storage;
    int64_t named_snapshot_unix_ms; // When this process last took a named snapshot, or 0.
    StateReport report;
} FilterInfo;

typedef struct {
    char name[NAME_MAX_BYTES + 1];
    uint64_t count;
    uint64_t size_bytes;
    int64_t created_unix_ms;
} SnapshotInfo;

enum { HOST_LIST_MAX = 100 };

typedef struct {
    const char *host;
    uint64_t new_uris;
} HostCount;

// The wire contract's HostList says what each one means.
typedef struct {
    HostCount *hosts;
    size_t count;
    uint64_t new_uris;
    uint64_t seconds;
    bool is_one_front_end;
} HostList;

// A snapshot file, in full.
typedef struct {
    uint32_t format_version;
    uint64_t digest;   // Of all that decides a key's bits.
    uint64_t sequence; // Of the last journal record that it holds.
    int64_t created_unix_ms;
    uint64_t size_bytes;
    uint64_t memory_bytes; // Needed to load it.
    uint64_t forgotten;
    FilterSpec spec;
    Counts counts;
} SnapshotDescription;
