// A stats sample in Prometheus's text format. No label value needs escaping: each is a constant or
// a filter's name, which name_check has passed.
#include "server/http/metrics.h"

#include <inttypes.h>

#include "base/macros.h"
#include "server/transport/call_stats.h"
#include "uniqfilter/filter_state.h"

#define PREFIX "alreadyseen_"
#define COUNTER "counter"
#define GAUGE "gauge"

// One metric, with its value in one place.
typedef struct {
    const char *name;
    const char *type;
    const char *help;
    double value;
    bool applies; // A figure that does not apply is left out, because a zero would be believed.
} Figure;

static void write_heading(Buffer *out, const char *name, const char *type, const char *help) {
    buffer_format(out, "# HELP " PREFIX "%s %s\n# TYPE " PREFIX "%s %s\n", name, help, name, type);
}

static void write_server(const StatsSample *stats, Buffer *out) {
    write_heading(out, "build_info", GAUGE, "Always 1; the label gives the version.");
    buffer_format(out, PREFIX "build_info{version=\"%s\"} 1\n", stats->source->version);

    const MemoryInfo *memory = &stats->memory;
    const bool ready = stats->is_ready;
    const uint64_t interval_ms = stats->source->snapshot_interval_ms;
    const Figure figures[] = {
        {"ready", GAUGE, "1 once warm-up and seeding are over.", ready, true},
        {"serving", GAUGE, "1 while the health check says SERVING.", stats->is_serving, true},
        {"start_time_seconds", GAUGE, "When the server started, in Unix time.",
         (double)stats->started_unix_ms / 1e3, true},
        {"snapshot_interval_seconds", GAUGE, "How often a changed filter should be saved.",
         (double)interval_ms / 1e3, interval_ms > 0},
        {"memory_limit_bytes", GAUGE, "The limit on filters, forgotten sets and retry memory.",
         (double)memory->limit_bytes, ready},
        {"memory_used_bytes", GAUGE, "Memory that counts against the limit.",
         (double)memory->used_bytes, ready},
        {"retry_memory_bytes", GAUGE, "Memory that holds answers for resent batches.",
         (double)memory->retry_bytes, ready},
        {"retry_early_evictions_total", COUNTER,
         "Answers dropped from the retry memory early, for lack of room.",
         (double)memory->early_evictions, ready},
    };
    for (const Figure *figure = figures; figure < figures + COUNT_OF(figures); figure++) {
        if (figure->applies) {
            write_heading(out, figure->name, figure->type, figure->help);
            buffer_format(out, PREFIX "%s %.15g\n", figure->name, figure->value);
        }
    }
}

// Returns false when `index` is past the last.
static bool filter_figure(const StatsSample *stats, const FilterInfo *filter, size_t index,
                          Figure *figure) {
    const EngineSpec *engine = &filter->spec.engine;
    const StorageInfo *storage = &filter->storage;
    const bool served = !filter->problem;
    const bool durable = storage->durable;
    const Figure figures[] = {
        {"filter_served", GAUGE, "0 if the filter refuses every call, as when it is damaged.",
         served, true},
        {"filter_data_loss", GAUGE, "1 if its files are damaged, or a partition of it is missing.",
         filter->has_lost_data, true},
        {"filter_uris", GAUGE, "Distinct URIs that are seen now.", (double)filter->counts.count,
         served},
        {"filter_load_uris", GAUGE, "Insertions that count against the capacity.",
         (double)filter->load, served},
        {"filter_capacity_uris", GAUGE, "The load that the filter was sized for.",
         (double)engine->capacity, served && !filter_grows(&filter->spec)},
        {"filter_load_limit_uris", GAUGE,
         "The load at which it has no more room: its capacity, or what fits in memory if it grows.",
         (double)filter->load_limit, served},
        {"filter_saturated", GAUGE, "1 if the load is above the capacity.", filter->saturated,
         served},
        {"filter_fill_ratio", GAUGE, "The share of bits that are set, or of slots that are in use.",
         filter->fill_ratio, served},
        {"filter_target_error_ratio", GAUGE, "The error rate that the filter was sized for.",
         engine->error_rate, served && !engine_keeps_fingerprints(engine->kind)},
        {"filter_estimated_error_ratio", GAUGE, "The chance now that a new URI is called SEEN.",
         filter->estimated_error_rate, served},
        {"filter_estimated_pages_lost", GAUGE,
         "New URIs expected to have been called SEEN since the filter was made or cleared.",
         filter->estimated_pages_lost, served},
        {"filter_forgotten_uris", GAUGE, "Entries in the forgotten set.", (double)filter->forgotten,
         served},
        {"filter_forgotten_sites", GAUGE, "Forgotten sites, as they count against their limit.",
         (double)filter->forgotten_sites, served},
        {"filter_memory_bytes", GAUGE, "Memory of the filter's contents.",
         (double)filter->memory_bytes, served},
        {"filter_resends_total", COUNTER, "Resent batches that were given their first answer.",
         (double)filter->activity.resends, served},
        {"filter_late_resends_total", COUNTER, "Resent batches older than the retry memory.",
         (double)filter->activity.late_resends, served},
        {"filter_pattern_limit_hits_total", COUNTER, "URIs for which a rule's pattern was skipped.",
         (double)filter->activity.pattern_limit_hits, served},
        {"journal_failing", GAUGE, "1 while changes are refused because of the disk.",
         storage->failing, durable},
        {"journal_lag_seconds", GAUGE, "How long the oldest unsynced change has waited.",
         (double)storage->journal_lag_ms / 1e3, durable},
        {"journal_pending_changes", GAUGE, "Acknowledged changes that are not yet synced.",
         (double)filter->counts.pending, durable},
        {"journal_size_bytes", GAUGE, "Journal written since the last automatic snapshot.",
         (double)storage->journal_bytes, durable},
        {"snapshot_age_seconds", GAUGE, "Time since the last automatic snapshot.",
         stats_age_seconds(stats, storage->snapshot_unix_ms), durable},
        {"snapshot_duration_seconds", GAUGE,
         "How long that snapshot took; 0 if this process has taken none.",
         (double)storage->snapshot_took_ms / 1e3, durable},
        {"snapshot_failures_total", COUNTER, "Automatic snapshots that failed.",
         (double)storage->snapshot_failures, durable},
    };
    if (index >= COUNT_OF(figures)) {
        return false;
    }
    *figure = figures[index];
    return true;
}

static void write_filter_figures(const StatsSample *stats, Buffer *out) {
    Figure figure;
    for (size_t index = 0; filter_figure(stats, &(FilterInfo){0}, index, &figure); index++) {
        write_heading(out, figure.name, figure.type, figure.help);
        for (size_t i = 0; i < stats->filter_count; i++) {
            const FilterInfo *filter = &stats->filters[i];
            if (filter_figure(stats, filter, index, &figure) && figure.applies) {
                buffer_format(out, PREFIX "%s{filter=\"%s\"} %.15g\n", figure.name,
                              filter->spec.name, figure.value);
            }
        }
    }
}

static void write_filter_definitions(const StatsSample *stats, Buffer *out) {
    write_heading(out, "filter_info", GAUGE, "Always 1; the labels give the filter's definition.");
    for (size_t i = 0; i < stats->filter_count; i++) {
        const FilterSpec *spec = &stats->filters[i].spec;
        if (!stats->filters[i].problem) {
            buffer_format(out,
                          PREFIX "filter_info{filter=\"%s\",engine=\"%s\",profile=\"%s\","
                                 "when_full=\"%s\"} 1\n",
                          spec->name, engine_kind_name(spec->engine.kind),
                          profile_name(spec->rules.profile), when_full_name(spec->when_full));
        }
    }
}

static void write_filter_states(const StatsSample *stats, Buffer *out) {
    write_heading(out, "filter_state", GAUGE, "1 for the filter's state, and 0 for the others.");
    for (size_t i = 0; i < stats->filter_count; i++) {
        const FilterInfo *filter = &stats->filters[i];
        for (FilterState state = STATE_OK; state < STATE_LIMIT; state++) {
            buffer_format(out, PREFIX "filter_state{filter=\"%s\",state=\"%s\"} %d\n",
                          filter->spec.name, filter_state_key(state),
                          state == filter->report.state);
        }
    }
}

static void write_verdicts(const StatsSample *stats, Buffer *out) {
    static const char *const NAMES[VERDICT_LIMIT] = {
        [VERDICT_NEW] = "new",         [VERDICT_SEEN] = "seen", [VERDICT_INVALID] = "invalid",
        [VERDICT_FORCED] = "forced",   [VERDICT_FULL] = "full", [VERDICT_FORGOTTEN] = "forgotten",
        [VERDICT_UNKNOWN] = "unknown",
    };
    write_heading(out, "verdicts_total", COUNTER, "URIs answered, over all operations.");
    for (size_t i = 0; i < stats->filter_count; i++) {
        const FilterInfo *filter = &stats->filters[i];
        for (size_t verdict = VERDICT_NEW; verdict < VERDICT_LIMIT && !filter->problem; verdict++) {
            buffer_format(out, PREFIX "verdicts_total{filter=\"%s\",verdict=\"%s\"} %" PRIu64 "\n",
                          filter->spec.name, NAMES[verdict], filter->activity.verdicts[verdict]);
        }
    }
}

// Leaves the braces open for one more label.
static void begin_call_sample(Buffer *out, const char *name, const CallStats *stats) {
    buffer_format(out, PREFIX "%s{service=\"%s\",method=\"%s\"", name, stats->service,
                  stats->method);
}

static void write_latency(const CallStats *stats, Buffer *out) {
    uint64_t count = 0;
    for (size_t bucket = 0; bucket <= LATENCY_BOUND_COUNT; bucket++) {
        count += stats->latency_buckets[bucket];
        begin_call_sample(out, "grpc_request_duration_seconds_bucket", stats);
        if (bucket < LATENCY_BOUND_COUNT) {
            buffer_format(out, ",le=\"%g\"", (double)LATENCY_BOUNDS_NS[bucket] / 1e9);
        } else {
            buffer_format(out, ",le=\"+Inf\"");
        }
        buffer_format(out, "} %" PRIu64 "\n", count);
    }
    begin_call_sample(out, "grpc_request_duration_seconds_sum", stats);
    buffer_format(out, "} %.9f\n", (double)stats->latency_sum_ns / 1e9);
    begin_call_sample(out, "grpc_request_duration_seconds_count", stats);
    buffer_format(out, "} %" PRIu64 "\n", count);
}

static void write_calls(const Server *server, Buffer *out) {
    CallStats stats;
    write_heading(out, "grpc_open_calls", GAUGE, "Calls and streams under way.");
    for (size_t i = 0; server_call_stats(server, i, &stats); i++) {
        begin_call_sample(out, "grpc_open_calls", &stats);
        buffer_format(out, "} %" PRIu64 "\n", stats.open_calls);
    }
    write_heading(out, "grpc_calls_total", COUNTER, "Calls that have ended, by status code.");
    for (size_t i = 0; server_call_stats(server, i, &stats); i++) {
        for (unsigned code = 0; code < CALL_CODE_COUNT; code++) {
            // Most codes never occur for most methods.
            if (code == 0 || stats.ended_calls[code] > 0) {
                begin_call_sample(out, "grpc_calls_total", &stats);
                buffer_format(out, ",code=\"%s\"} %" PRIu64 "\n", call_code_name(code),
                              stats.ended_calls[code]);
            }
        }
    }
    write_heading(out, "grpc_request_duration_seconds", "histogram",
                  "Time from a whole request to its reply; on a stream, for each request.");
    for (size_t i = 0; server_call_stats(server, i, &stats); i++) {
        write_latency(&stats, out);
    }
}

void metrics_write(const StatsSample *stats, Buffer *out) {
    write_server(stats, out);
    write_filter_definitions(stats, out);
    write_filter_states(stats, out);
    write_verdicts(stats, out);
    write_filter_figures(stats, out);
    write_calls(stats->source->server, out);
}
