// Estimates which hosts have lately brought a filter the most new URLs. Thread-safe. A period takes
// the mutex for a few thousand URLs each time that its total doubles, so under load most batches
// only read the counter.
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "uniqfilter/batch.h"
#include "uniqfilter/definition.h"
#include "uniqfilter/filter_info.h"

// A report covers the period that is under way and the one before it. Periods begin at multiples of
// their length on the wall clock, so that those of different servers can be added.
enum { HOST_PERIOD_MS = 10 * 60 * 1000 };

typedef struct HostSketches HostSketches;

// Only `mutex` need be initialized; the rest starts as zero.
typedef struct {
    _Atomic uint32_t stride_bits;  // One input in 2^stride_bits is looked at.
    _Atomic int64_t period_end_ms; // Until when that holds.
    int64_t saved_ms;              // On the monotonic clock. hosts_file_save's own.
    pthread_mutex_t mutex;
    atomic_bool is_unsaved; // It has changed since host_counter_save.
    HostSketches *sketches; // 64 KiB, from the first new URL on.
} HostCounter;

void host_counter_destroy(HostCounter *counter);
void host_counter_clear(HostCounter *counter);

// Gives `to` what `from` has counted, in place of its own.
void host_counter_move(HostCounter *to, HostCounter *from);

// Counts the NEW inputs of a batch, after workspace_answer. Short of memory, it counts nothing.
void host_counter_add(HostCounter *counter, const Definition *definition, const Batch *batch,
                      Workspace *workspace, Clock *clock);

// The hosts go in `arena`.
Status host_counter_report(HostCounter *counter, Clock *clock, Arena *arena, HostList *list,
                           Error *error);

// Appends the stored form, which docs/storage.md gives, if anything has changed since the last
// time.
void host_counter_save(HostCounter *counter, Buffer *out);

// Adds those counts to its own, as old as the wall clock says. Ignores malformed ones.
void host_counter_load(HostCounter *counter, const Definition *definition, Clock *clock,
                       Decoder *in);

// Adds up the entries of each host, and keeps the HOST_LIST_MAX largest, the largest first.
void host_list_rank(HostList *list);
