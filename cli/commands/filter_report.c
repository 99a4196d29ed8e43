// Describes filters, for people and as JSON.
#include "cli/commands/filter_report.h"

#include <inttypes.h>

#include "uniqfilter/canon/rule.h"
#include "uniqfilter/filter_state.h"
#include "uniqfilter/sites.h"

// A newer server may send a value that this build has no name for.
static const char *or_unknown(const char *name) {
    return name ? name : "unknown";
}

void describe_engine(Buffer *rows, const EngineSpec *engine) {
    buffer_format(rows, "Engine\t%s", or_unknown(engine_kind_name(engine->kind)));
    const char *scope = engine_grows(engine) ? " before it grows" : "";
    if (engine->shards > 0) {
        buffer_format(rows, ", %s", format_amount(engine->shards, "shard").text);
    } else if (engine_keeps_fingerprints(engine->kind)) {
        buffer_format(rows, ", %" PRIu32 " bits%s", engine->fingerprint_bits,
                      engine->keep_times ? ", keeps times" : "");
        if (engine_expires(engine)) {
            buffer_format(rows, " for %s", format_duration(engine->window_seconds * 1000).text);
        }
    } else if (engine_expires(engine)) {
        buffer_format(rows, ", a window of %s in %s",
                      format_duration(engine->window_seconds * 1000).text,
                      format_amount(engine->slices, "slice").text);
        scope = " in each window";
    }
    buffer_format(rows, "\nCapacity\t%s URLs%s\n", format_count(engine->capacity).text, scope);
    if (!engine_keeps_fingerprints(engine->kind)) {
        buffer_format(rows, "Error rate\t%s\n", format_rate(engine->error_rate).text);
    }
}

static void describe_rules(Buffer *rows, const CanonRules *rules) {
    buffer_format(rows, "Profile\t%s, version %" PRIu32 "%s%s\n",
                  or_unknown(profile_name(rules->profile)), rules->version,
                  rules->keep_fragment ? ", keeps fragments" : "",
                  rules->sort_query ? ", sorts queries" : "");
    for (size_t i = 0; i < rules->strip_param_count; i++) {
        const StripRule *rule = &rules->strip_params[i];
        buffer_format(rows, "%s\t", i == 0 ? "Strips" : "");
        append_printable(rows, rule->name);
        buffer_format(rows, "%s", rule->host[0] ? "@" : "");
        append_printable(rows, rule->host);
        buffer_format(rows, "\n");
    }
    Buffer text = {0};
    for (size_t i = 0; i < rules->rule_count; i++) {
        buffer_reset(&text);
        rule_format(&rules->rules[i], &text);
        buffer_format(rows, "%s\t", i == 0 ? "Rules" : "");
        append_printable(rows, text.failed ? "" : text.data);
        buffer_format(rows, "\n");
        rows->failed |= text.failed;
    }
    buffer_free(&text);
}

void describe_spec(Buffer *rows, const FilterSpec *spec) {
    buffer_format(rows, "Filter\t");
    append_printable(rows, spec->name);
    buffer_format(rows, "\n");
    describe_engine(rows, &spec->engine);
    buffer_format(rows, "When full\t%s\n", or_unknown(when_full_name(spec->when_full)));
    describe_rules(rows, &spec->rules);
}

void describe_counts(Buffer *rows, const Counts *counts) {
    buffer_format(rows, "Holds\t%s\n", format_amount(counts->count, "URL").text);
    buffer_format(rows, "Offered\t%s, with %s\n", format_amount(counts->added, "URL").text,
                  format_amount(counts->duplicates, "duplicate").text);
}

json_t *engine_to_json(const EngineSpec *engine) {
    return json_pack(
        "{ss sI sf sI sI sI sI sb}", "engine", or_unknown(engine_kind_name(engine->kind)),
        "capacity", (json_int_t)engine->capacity, "error_rate", engine->error_rate, "shards",
        (json_int_t)engine->shards, "window_seconds", (json_int_t)engine->window_seconds, "slices",
        (json_int_t)engine->slices, "fingerprint_bits", (json_int_t)engine->fingerprint_bits,
        "keep_times", engine->keep_times);
}

static json_t *rules_to_json(const CanonRules *rules) {
    json_t *strip_params = json_array();
    for (size_t i = 0; i < rules->strip_param_count; i++) {
        const StripRule *rule = &rules->strip_params[i];
        strip_params =
            json_appended(strip_params, json_pack("{so so}", "name", json_text(rule->name), "host",
                                                  json_text(rule->host)));
    }
    json_t *list = json_array();
    for (size_t i = 0; i < rules->rule_count; i++) {
        const Rule *rule = &rules->rules[i];
        list = json_appended(list, json_pack("{so so so so}", "name", json_text(rule->name),
                                             "pattern", json_text(rule->pattern), "replacement",
                                             json_text(rule->replacement), "host",
                                             json_text(rule->host)));
    }
    return json_pack("{ss sI sb sb so so}", "profile", or_unknown(profile_name(rules->profile)),
                     "version", (json_int_t)rules->version, "keep_fragment", rules->keep_fragment,
                     "sort_query", rules->sort_query, "strip_params", strip_params, "rules", list);
}

json_t *spec_to_json(const FilterSpec *spec) {
    json_t *object = json_pack("{so}", "name", json_text(spec->name));
    // The seed is a string because most JSON readers round a number of 64 bits.
    json_t *rest = json_pack("{ss so so}", "when_full", or_unknown(when_full_name(spec->when_full)),
                             "canonicalization", rules_to_json(&spec->rules), "hash_seed",
                             json_sprintf("%" PRIu64, spec->hash_seed));
    const int engine_failed = json_object_update_new(object, engine_to_json(&spec->engine));
    if (json_object_update_new(object, rest) != 0 || engine_failed) {
        json_decref(object);
        return NULL;
    }
    return object;
}

json_t *counts_to_json(const Counts *counts) {
    return json_pack("{sI sI sI sI}", "count", (json_int_t)counts->count, "added",
                     (json_int_t)counts->added, "duplicates", (json_int_t)counts->duplicates,
                     "pending", (json_int_t)counts->pending);
}

static json_t *figures_to_json(const FilterInfo *info) {
    if (info->problem) {
        return json_pack("{s{so} so}", "spec", "name", json_text(info->spec.name), "problem",
                         json_text(info->problem));
    }
    return json_pack("{so so sI sf sf sb sI sI sf sI}", "spec", spec_to_json(&info->spec), "counts",
                     counts_to_json(&info->counts), "memory_bytes", (json_int_t)info->memory_bytes,
                     "fill_ratio", info->fill_ratio, "estimated_error_rate",
                     info->estimated_error_rate, "saturated", info->saturated, "load",
                     (json_int_t)info->load, "load_limit", (json_int_t)info->load_limit,
                     "estimated_pages_lost", info->estimated_pages_lost, "forgotten_sites",
                     (json_int_t)info->forgotten_sites);
}

static json_t *filter_to_json(const FilterInfo *info) {
    const StateReport *report = &info->report;
    json_t *object = figures_to_json(info);
    json_t *state = json_pack("{ss so so so}", "state", filter_state_key(report->state), "effect",
                              json_text(report->effect), "advice", json_text(report->advice),
                              "next_command", json_text(report->command));
    if (json_object_update_new(object, state) != 0) {
        json_decref(object);
        return NULL;
    }
    return object;
}

// Rounded down, so that only a filter with no room shows 100%. An older server gives no limit.
static UnitText format_share_used(const FilterInfo *info) {
    UnitText out = {"-"};
    if (info->load_limit > 0) {
        const uint64_t tenths = info->load * 1000 / info->load_limit;
        snprintf(out.text, sizeof out.text, "%.1f%%", (double)tenths / 10);
    }
    return out;
}

static void add_text_row(Buffer *rows, const char *label, const char *text) {
    if (text[0] != '\0') {
        buffer_format(rows, "%s\t", label);
        append_printable(rows, text);
        buffer_format(rows, "\n");
    }
}

static void describe_state(Buffer *rows, const StateReport *report) {
    add_text_row(rows, "State", filter_state_label(report->state));
    add_text_row(rows, "", report->effect);
    add_text_row(rows, "What to do", report->advice);
    add_text_row(rows, "", report->command);
}

static void describe_use(Buffer *rows, const FilterInfo *info) {
    buffer_format(rows, "Room used\t%s: %s of %s URLs%s\n", format_share_used(info).text,
                  format_count(info->load).text, format_count(info->load_limit).text,
                  filter_grows(&info->spec) ? " that fit in memory" : "");
    buffer_format(rows, "Pages lost\t%s %s\n",
                  info->estimated_error_rate >= HOPELESS_ERROR_RATE ? "up to" : "about",
                  format_count((uint64_t)(info->estimated_pages_lost + 0.5)).text);
}

Status print_filter(const FilterInfo *info, bool as_json, Error *error) {
    if (as_json) {
        return print_json(filter_to_json(info), error);
    }
    Buffer rows = {0};
    describe_spec(&rows, &info->spec);
    if (info->forgotten_sites > 0) {
        buffer_format(&rows, "Forgotten sites\t%s of %s\n",
                      format_count(info->forgotten_sites).text,
                      format_count(SITES_MAX_ENTRIES).text);
    }
    describe_counts(&rows, &info->counts);
    buffer_format(&rows, "Not yet on disk\t%s\n",
                  format_amount(info->counts.pending, "change").text);
    buffer_format(&rows, "Memory\t%s\n", format_bytes(info->memory_bytes).text);
    buffer_format(&rows, "Error rate now\t%s\n", format_rate(info->estimated_error_rate).text);
    if (info->report.state != STATE_UNSPECIFIED) {
        describe_use(&rows, info);
    }
    describe_state(&rows, &info->report);
    return print_table(&rows, "ll", error);
}

static void add_list_row(Buffer *rows, const FilterInfo *info) {
    append_printable(rows, info->spec.name);
    if (info->problem) {
        buffer_format(rows, "\t-\t-\t-\t-\t-\t-\t-\t%s: ", filter_state_label(STATE_NOT_SERVED));
        append_printable(rows, info->problem);
        buffer_format(rows, "\n");
        return;
    }
    buffer_format(rows, "\t%s\t%s\t%s\t%s\t%s\t%s\t%.2g\t%s\n",
                  or_unknown(engine_kind_name(info->spec.engine.kind)),
                  or_unknown(profile_name(info->spec.rules.profile)),
                  format_count(info->counts.count).text,
                  format_count(info->spec.engine.capacity).text, format_share_used(info).text,
                  format_bytes(info->memory_bytes).text, info->estimated_error_rate,
                  filter_state_label(info->report.state));
}

// On standard error, so that a script can still read the table line by line.
static Status print_advice(const FilterInfo *info, Error *error) {
    const StateReport *report = &info->report;
    if (report->advice[0] == '\0') {
        return STATUS_OK;
    }
    Buffer text = {0};
    buffer_format(&text, "\n");
    append_printable(&text, info->spec.name);
    buffer_format(&text, ": %s\n", filter_state_label(report->state));
    add_text_row(&text, "", report->effect);
    add_text_row(&text, "", report->advice);
    add_text_row(&text, "", report->command);
    const Status status = text.failed ? error_no_memory(error) : STATUS_OK;
    fflush(stdout);
    fprintf(stderr, "%.*s", SLICE_ARGS(buffer_slice(&text)));
    buffer_free(&text);
    return status;
}

Status print_filter_list(const FilterInfo *infos, size_t count, bool as_json, Error *error) {
    if (as_json) {
        json_t *list = json_array();
        for (size_t i = 0; i < count; i++) {
            list = json_appended(list, filter_to_json(&infos[i]));
        }
        return print_json(list, error);
    }
    Buffer rows = {0};
    buffer_format(&rows, "NAME\tENGINE\tPROFILE\tURLS\tCAPACITY\tUSED\tMEMORY\tERROR NOW\tSTATE\n");
    for (size_t i = 0; i < count; i++) {
        add_list_row(&rows, &infos[i]);
    }
    TRY(print_table(&rows, "lllrrrrrl", error));
    for (size_t i = 0; i < count; i++) {
        TRY(print_advice(&infos[i], error));
    }
    return STATUS_OK;
}
