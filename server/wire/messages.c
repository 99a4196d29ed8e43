// Between the wire contract's messages and the registry's types.
#include "server/wire/messages.h"

#include <stdio.h>
#include <zlib.h>

#include "base/units.h"
#include "server/wire/utf8.h"

// Returns `text` as valid UTF-8, or NULL. NULL text is empty.
static char *text_to_wire(const char *text, Arena *arena) {
    Buffer escaped = {0};
    utf8_append_escaped(&escaped, slice_of(text ? text : ""));
    char *copy = escaped.failed ? NULL : arena_copy(arena, buffer_slice(&escaped));
    buffer_free(&escaped);
    return copy;
}

Alreadyseen__V1__Counts counts_to_wire(const Counts *counts) {
    Alreadyseen__V1__Counts message = ALREADYSEEN__V1__COUNTS__INIT;
    message.count = counts->count;
    message.added = counts->added;
    message.duplicates = counts->duplicates;
    message.pending = counts->pending;
    return message;
}

Counts counts_from_wire(const Alreadyseen__V1__Counts *message) {
    if (!message) {
        return (Counts){0};
    }
    return (Counts){.count = message->count,
                    .added = message->added,
                    .duplicates = message->duplicates,
                    .pending = message->pending};
}

static Alreadyseen__V1__StripRule *strip_rule_to_wire(const StripRule *rule, Arena *arena) {
    Alreadyseen__V1__StripRule *message = arena_allocate(arena, sizeof *message);
    if (!message) {
        return NULL;
    }
    alreadyseen__v1__strip_rule__init(message);
    message->name = text_to_wire(rule->name, arena);
    message->host = text_to_wire(rule->host, arena);
    return message->name && message->host ? message : NULL;
}

Alreadyseen__V1__Rule **rule_list_to_wire(const Rule *rules, size_t count, Arena *arena) {
    Alreadyseen__V1__Rule **messages = arena_allocate(arena, count * sizeof(void *));
    for (size_t i = 0; messages && i < count; i++) {
        Alreadyseen__V1__Rule *message = messages[i] = arena_allocate(arena, sizeof *message);
        if (!message) {
            return NULL;
        }
        alreadyseen__v1__rule__init(message);
        message->name = text_to_wire(rules[i].name, arena);
        message->pattern = text_to_wire(rules[i].pattern, arena);
        message->replacement = text_to_wire(rules[i].replacement, arena);
        message->host = text_to_wire(rules[i].host, arena);
        if (!message->name || !message->pattern || !message->replacement || !message->host) {
            return NULL;
        }
    }
    return messages;
}

Rule *rule_list_from_wire(Alreadyseen__V1__Rule *const *messages, size_t count, Arena *arena) {
    Rule *rules = arena_allocate(arena, count * sizeof *rules);
    for (size_t i = 0; rules && i < count; i++) {
        const Alreadyseen__V1__Rule *message = messages[i];
        rules[i] = (Rule){message->name, message->pattern, message->replacement, message->host};
    }
    return rules;
}

static Alreadyseen__V1__Canonicalization *rules_to_wire(const CanonRules *rules, Arena *arena) {
    const size_t count = rules->strip_param_count;
    Alreadyseen__V1__Canonicalization *message = arena_allocate(arena, sizeof *message);
    Alreadyseen__V1__StripRule **strip = arena_allocate(arena, count * sizeof(void *));
    if (!message || !strip) {
        return NULL;
    }
    for (size_t i = 0; i < count; i++) {
        strip[i] = strip_rule_to_wire(&rules->strip_params[i], arena);
        if (!strip[i]) {
            return NULL;
        }
    }
    alreadyseen__v1__canonicalization__init(message);
    message->profile = (Alreadyseen__V1__Profile)rules->profile;
    message->version = rules->version;
    message->keep_fragment = rules->keep_fragment;
    message->sort_query = rules->sort_query;
    message->strip_params = strip;
    message->n_strip_params = count;
    message->rules = rule_list_to_wire(rules->rules, rules->rule_count, arena);
    message->n_rules = rules->rule_count;
    return message->rules ? message : NULL;
}

static bool rules_from_wire(const Alreadyseen__V1__Canonicalization *message, Arena *arena,
                            CanonRules *rules) {
    StripRule *strip = arena_allocate(arena, message->n_strip_params * sizeof *strip);
    if (!strip) {
        return false;
    }
    for (size_t i = 0; i < message->n_strip_params; i++) {
        strip[i] = (StripRule){message->strip_params[i]->name, message->strip_params[i]->host};
    }
    *rules = (CanonRules){.profile = (Profile)message->profile,
                          .version = message->version,
                          .keep_fragment = message->keep_fragment,
                          .sort_query = message->sort_query,
                          .strip_params = strip,
                          .strip_param_count = message->n_strip_params,
                          .rules = rule_list_from_wire(message->rules, message->n_rules, arena),
                          .rule_count = message->n_rules};
    return rules->rules != NULL;
}

Alreadyseen__V1__FilterSpec *filter_spec_to_wire(const FilterSpec *spec, Arena *arena) {
    Alreadyseen__V1__FilterSpec *message = arena_allocate(arena, sizeof *message);
    if (!message) {
        return NULL;
    }
    alreadyseen__v1__filter_spec__init(message);
    message->name = text_to_wire(spec->name, arena);
    message->engine = (Alreadyseen__V1__Engine)spec->engine.kind;
    message->capacity = spec->engine.capacity;
    message->error_rate = spec->engine.error_rate;
    message->hash_count = spec->engine.hash_count;
    message->shards = spec->engine.shards;
    message->window_seconds = spec->engine.window_seconds;
    message->slices = spec->engine.slices;
    message->fingerprint_bits = spec->engine.fingerprint_bits;
    message->keep_times = spec->engine.keep_times;
    message->when_full = (Alreadyseen__V1__WhenFull)spec->when_full;
    message->canonicalization = rules_to_wire(&spec->rules, arena);
    message->hash_seed = spec->hash_seed;
    return message->name && message->canonicalization ? message : NULL;
}

bool filter_spec_from_wire(const Alreadyseen__V1__FilterSpec *message, Arena *arena,
                           FilterSpec *spec) {
    if (!message) {
        *spec = (FilterSpec){.name = ""};
        return true;
    }
    *spec = (FilterSpec){.name = message->name,
                         .engine = {.kind = (EngineKind)message->engine,
                                    .capacity = message->capacity,
                                    .error_rate = message->error_rate,
                                    .hash_count = message->hash_count,
                                    .shards = message->shards,
                                    .window_seconds = message->window_seconds,
                                    .slices = message->slices,
                                    .fingerprint_bits = message->fingerprint_bits,
                                    .keep_times = message->keep_times},
                         .when_full = (WhenFull)message->when_full,
                         .hash_seed = message->hash_seed};
    return !message->canonicalization ||
           rules_from_wire(message->canonicalization, arena, &spec->rules);
}

Alreadyseen__V1__FilterUpdate *filter_update_to_wire(const char *filter, const FilterUpdate *update,
                                                     Arena *arena) {
    Alreadyseen__V1__FilterUpdate *message = arena_allocate(arena, sizeof *message);
    const Alreadyseen__V1__Canonicalization *add = rules_to_wire(&update->add, arena);
    const Alreadyseen__V1__Canonicalization *remove = rules_to_wire(&update->remove, arena);
    if (!message || !add || !remove) {
        return NULL;
    }
    alreadyseen__v1__filter_update__init(message);
    message->filter = text_to_wire(filter, arena);
    message->when_full = (Alreadyseen__V1__WhenFull)update->when_full;
    message->add_rules = add->rules;
    message->n_add_rules = add->n_rules;
    message->remove_rules = remove->rules;
    message->n_remove_rules = remove->n_rules;
    message->add_strip_params = add->strip_params;
    message->n_add_strip_params = add->n_strip_params;
    message->remove_strip_params = remove->strip_params;
    message->n_remove_strip_params = remove->n_strip_params;
    return message->filter ? message : NULL;
}

bool filter_update_from_wire(const Alreadyseen__V1__FilterUpdate *message, Arena *arena,
                             FilterUpdate *update) {
    const Alreadyseen__V1__Canonicalization add = {
        .strip_params = message->add_strip_params,
        .n_strip_params = message->n_add_strip_params,
        .rules = message->add_rules,
        .n_rules = message->n_add_rules,
    };
    const Alreadyseen__V1__Canonicalization remove = {
        .strip_params = message->remove_strip_params,
        .n_strip_params = message->n_remove_strip_params,
        .rules = message->remove_rules,
        .n_rules = message->n_remove_rules,
    };
    update->when_full = (WhenFull)message->when_full;
    return rules_from_wire(&add, arena, &update->add) &&
           rules_from_wire(&remove, arena, &update->remove);
}

Alreadyseen__V1__Filter *filter_info_to_wire(const FilterInfo *info, Arena *arena) {
    Alreadyseen__V1__Filter *message = arena_allocate(arena, sizeof *message);
    Alreadyseen__V1__Counts *counts = arena_allocate(arena, sizeof *counts);
    if (!message || !counts) {
        return NULL;
    }
    alreadyseen__v1__filter__init(message);
    message->spec = filter_spec_to_wire(&info->spec, arena);
    message->problem = text_to_wire(info->problem, arena);
    message->state = (Alreadyseen__V1__FilterState)info->report.state;
    message->effect = text_to_wire(info->report.effect, arena);
    message->advice = text_to_wire(info->report.advice, arena);
    message->next_command = text_to_wire(info->report.command, arena);
    if (!info->problem) {
        *counts = counts_to_wire(&info->counts);
        message->counts = counts;
        message->memory_bytes = info->memory_bytes;
        message->fill_ratio = info->fill_ratio;
        message->estimated_error_rate = info->estimated_error_rate;
        message->saturated = info->saturated;
        message->load = info->load;
        message->load_limit = info->load_limit;
        message->estimated_pages_lost = info->estimated_pages_lost;
        message->forgotten_sites = info->forgotten_sites;
    }
    const bool has_report = message->effect && message->advice && message->next_command;
    return message->spec && message->problem && has_report ? message : NULL;
}

static StateReport report_from_wire(const Alreadyseen__V1__Filter *message) {
    StateReport report = {.state = (FilterState)message->state};
    snprintf(report.effect, sizeof report.effect, "%s", message->effect);
    snprintf(report.advice, sizeof report.advice, "%s", message->advice);
    snprintf(report.command, sizeof report.command, "%s", message->next_command);
    return report;
}

bool filter_info_from_wire(const Alreadyseen__V1__Filter *message, Arena *arena, FilterInfo *info) {
    *info = (FilterInfo){.problem = message->problem[0] ? message->problem : NULL,
                         .counts = counts_from_wire(message->counts),
                         .memory_bytes = message->memory_bytes,
                         .forgotten_sites = message->forgotten_sites,
                         .fill_ratio = message->fill_ratio,
                         .estimated_error_rate = message->estimated_error_rate,
                         .saturated = message->saturated,
                         .load = message->load,
                         .load_limit = message->load_limit,
                         .estimated_pages_lost = message->estimated_pages_lost,
                         .report = report_from_wire(message)};
    return filter_spec_from_wire(message->spec, arena, &info->spec);
}

Alreadyseen__V1__SnapshotInfo snapshot_info_to_wire(const SnapshotInfo *info) {
    Alreadyseen__V1__SnapshotInfo message = ALREADYSEEN__V1__SNAPSHOT_INFO__INIT;
    message.name = (char *)info->name;
    message.count = info->count;
    message.size_bytes = info->size_bytes;
    message.created_unix_ms = info->created_unix_ms;
    return message;
}

static uint32_t checksum(Slice data) {
    return (uint32_t)crc32_z(0, (const Bytef *)data.data, data.size);
}

Alreadyseen__V1__SnapshotChunk snapshot_chunk_make(uint64_t offset, Slice data,
                                                   uint64_t total_bytes) {
    Alreadyseen__V1__SnapshotChunk chunk = ALREADYSEEN__V1__SNAPSHOT_CHUNK__INIT;
    chunk.offset = offset;
    chunk.data = (ProtobufCBinaryData){data.size, (uint8_t *)data.data};
    chunk.crc32 = checksum(data);
    chunk.total_bytes = total_bytes;
    return chunk;
}

Status transfer_accept(Transfer *transfer, const Alreadyseen__V1__SnapshotChunk *chunk, Slice *data,
                       Error *error) {
    if (!chunk) {
        return error_set(error, STATUS_INVALID_ARGUMENT, "chunk is missing");
    }
    if (chunk->offset != transfer->received_bytes) {
        return error_set(error, STATUS_INVALID_ARGUMENT, "a chunk's offset is %s, but %s is next",
                         format_count(chunk->offset).text,
                         format_count(transfer->received_bytes).text);
    }
    if (transfer->total_bytes != 0 && chunk->total_bytes != transfer->total_bytes) {
        return error_set(error, STATUS_INVALID_ARGUMENT, "total_bytes changed from %s to %s",
                         format_count(transfer->total_bytes).text,
                         format_count(chunk->total_bytes).text);
    }
    *data = (Slice){(const char *)chunk->data.data, chunk->data.len};
    if (chunk->total_bytes != 0 && chunk->offset + data->size > chunk->total_bytes) {
        return error_set(error, STATUS_INVALID_ARGUMENT, "the chunks run past total_bytes, %s",
                         format_count(chunk->total_bytes).text);
    }
    if (checksum(*data) != chunk->crc32) {
        return error_set(error, STATUS_DATA_LOSS, "the chunk at offset %s does not match its crc32",
                         format_count(chunk->offset).text);
    }
    transfer->total_bytes = chunk->total_bytes;
    transfer->received_bytes += data->size;
    return STATUS_OK;
}

Status transfer_finish(const Transfer *transfer, Error *error) {
    if (transfer->total_bytes == 0) {
        return error_set(error, STATUS_INVALID_ARGUMENT, "%s",
                         transfer->received_bytes == 0 ? "no part of a snapshot was sent"
                                                       : "the last chunk must give total_bytes");
    }
    if (transfer->received_bytes < transfer->total_bytes) {
        return error_set(error, STATUS_INVALID_ARGUMENT, "the snapshot ended after %s of %s bytes",
                         format_count(transfer->received_bytes).text,
                         format_count(transfer->total_bytes).text);
    }
    return STATUS_OK;
}
