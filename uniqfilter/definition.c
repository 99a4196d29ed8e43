// A filter's definition made ready for use, and its stored form.
#include "uniqfilter/definition.h"

#include <stdlib.h>

#include "engines/hash.h"
#include "engines/spec_extensions.h"

// Both mean XXH3-128 on the layout of engines/bloom/kernels/kernel.h. The second says too that
// extensions follow the strip rules, and makes the first release refuse them by name.
enum { LAYOUT_PLAIN = 1, LAYOUT_EXTENDED = 2 };

// The tags of the extensions, which docs/storage.md specifies. 1 to 9 are for engines, 10 to 19 for
// canonicalization, and 20 to 29 for changes to a live filter.
enum { TAG_RULES = 10, TAG_REVISION = 20, TAG_SITES = 21 };

static void encode_rule_list(const CanonRules *rules, Buffer *out) {
    const size_t start = extension_begin(out, TAG_RULES);
    encode_u32(out, (uint32_t)rules->rule_count);
    for (size_t i = 0; i < rules->rule_count; i++) {
        const Rule *rule = &rules->rules[i];
        encode_slice(out, slice_of(rule->name));
        encode_slice(out, slice_of(rule->pattern));
        encode_slice(out, slice_of(rule->replacement));
        encode_slice(out, slice_of(rule->host));
    }
    extension_end(out, start);
}

static Status decode_rule_list(Decoder *in, Arena *arena, CanonRules *rules, Error *error) {
    const size_t count = decode_u32(in);
    if (count > CANON_MAX_RULES) {
        in->failed = true;
        return STATUS_OK;
    }
    Rule *list = arena_allocate(arena, count * sizeof *list);
    bool is_whole = list != NULL;
    for (size_t i = 0; is_whole && i < count; i++) {
        list[i].name = arena_copy(arena, decode_slice(in));
        list[i].pattern = arena_copy(arena, decode_slice(in));
        list[i].replacement = arena_copy(arena, decode_slice(in));
        list[i].host = arena_copy(arena, decode_slice(in));
        is_whole = list[i].name && list[i].pattern && list[i].replacement && list[i].host;
    }
    rules->rules = list;
    rules->rule_count = count;
    return is_whole ? STATUS_OK : error_no_memory(error);
}

// Whether format 1 cannot hold the settings, or a filter that has them.
static bool is_extended(const FilterSpec *spec) {
    return engine_spec_is_extended(&spec->engine) || spec->when_full == WHEN_FULL_GROW ||
           spec->rules.rule_count > 0 || spec->changes.revision != 0;
}

static void encode_extensions(const FilterSpec *spec, Buffer *out) {
    engine_extensions_encode(&spec->engine, out);
    if (spec->rules.rule_count > 0) {
        encode_rule_list(&spec->rules, out);
    }
    if (spec->changes.revision != 0) {
        const size_t start = extension_begin(out, TAG_REVISION);
        encode_u64(out, spec->changes.revision);
        encode_u64(out, spec->changes.digest);
        extension_end(out, start);
    }
    if (spec->changes.sites.size > 0) {
        encode_u32(out, TAG_SITES);
        encode_slice(out, spec->changes.sites);
    }
}

typedef struct {
    FilterSpec *spec;
    Arena *arena;
} SpecTarget;

static Status decode_extension(void *context, uint32_t tag, Decoder *value, Error *error) {
    const SpecTarget *target = context;
    LiveChanges *changes = &target->spec->changes;
    switch (tag) {
    case TAG_RULES:
        return decode_rule_list(value, target->arena, &target->spec->rules, error);
    case TAG_REVISION:
        changes->revision = decode_u64(value);
        changes->digest = decode_u64(value);
        return STATUS_OK;
    case TAG_SITES:
        changes->sites.size = value->rest.size - value->rest.size % SITE_ENTRY_BYTES;
        changes->sites.data = arena_copy(target->arena, decode_bytes(value, changes->sites.size));
        return changes->sites.data ? STATUS_OK : error_no_memory(error);
    default:
        return engine_extension_decode(&target->spec->engine, tag, value, error);
    }
}

static Status prepare(Definition *definition, const FilterSpec *spec, Error *error) {
    definition->is_extended = is_extended(spec);
    if (!filter_spec_copy(spec, &definition->arena, &definition->spec)) {
        return error_no_memory(error);
    }
    const Slice sites = spec->changes.sites;
    if (sites.size > 0) {
        definition->spec.changes.sites = (Slice){arena_copy(&definition->arena, sites), sites.size};
        definition->sites = site_table_create(sites);
        if (!definition->spec.changes.sites.data || !definition->sites) {
            return error_no_memory(error);
        }
    }
    TRY(spec_digest(spec, &definition->digest, error));
    if (definition->lender) {
        definition->canonicalizer = definition->lender->canonicalizer;
        return STATUS_OK;
    }
    return canonicalizer_create(&spec->rules, &definition->canonicalizer, error);
}

Status definition_derive(Definition *from, const FilterSpec *spec, Definition **out, Error *error) {
    Definition *definition = malloc(sizeof *definition);
    if (!definition) {
        return error_no_memory(error);
    }
    *definition = (Definition){
        .lender = definition_retain(from && from->lender ? from->lender : from), .references = 1};
    const Status status = prepare(definition, spec, error);
    if (status != STATUS_OK) {
        definition_release(definition);
        return status;
    }
    *out = definition;
    return STATUS_OK;
}

Status definition_create(const FilterSpec *spec, Definition **out, Error *error) {
    return definition_derive(NULL, spec, out, error);
}

Definition *definition_retain(Definition *definition) {
    if (definition) {
        definition->references++;
    }
    return definition;
}

void definition_release(Definition *definition) {
    while (definition && --definition->references == 0) {
        Definition *lender = definition->lender;
        canonicalizer_destroy(lender ? NULL : definition->canonicalizer);
        site_table_destroy(definition->sites);
        arena_free(&definition->arena);
        free(definition);
        definition = lender;
    }
}

static void encode_bit_settings(const FilterSpec *spec, Buffer *out) {
    encode_u32(out, is_extended(spec) ? LAYOUT_EXTENDED : LAYOUT_PLAIN);
    encode_u64(out, spec->hash_seed);
    encode_u8(out, (uint8_t)spec->engine.kind);
    encode_u64(out, spec->engine.capacity);
    encode_f64(out, spec->engine.error_rate);
    encode_u32(out, spec->engine.shards);
    encode_u64(out, spec->engine.window_seconds);
    encode_u32(out, spec->engine.slices);
    encode_u8(out, (uint8_t)spec->rules.profile);
    encode_u32(out, spec->rules.version);
    encode_u8(out, spec->rules.keep_fragment);
    encode_u8(out, spec->rules.sort_query);
    encode_u32(out, (uint32_t)spec->rules.strip_param_count);
    for (size_t i = 0; i < spec->rules.strip_param_count; i++) {
        encode_slice(out, slice_of(spec->rules.strip_params[i].name));
        encode_slice(out, slice_of(spec->rules.strip_params[i].host));
    }
    if (is_extended(spec)) {
        encode_u32(out, 0); // Their length.
        const size_t start = out->size;
        encode_extensions(spec, out);
        extension_end(out, start);
    }
}

void spec_encode(const FilterSpec *spec, Buffer *out) {
    encode_slice(out, slice_of(spec->name));
    encode_u8(out, (uint8_t)spec->when_full);
    encode_bit_settings(spec, out);
}

Status spec_digest(const FilterSpec *spec, uint64_t *digest, Error *error) {
    if (spec->changes.revision != 0) {
        *digest = spec->changes.digest;
        return STATUS_OK;
    }
    Buffer settings = {0};
    encode_bit_settings(spec, &settings);
    const Status status = settings.failed ? error_no_memory(error) : STATUS_OK;
    *digest = hash_of(buffer_slice(&settings), 0).low;
    buffer_free(&settings);
    return status;
}

static Status decode_rules(Decoder *in, Arena *arena, CanonRules *rules, Error *error) {
    rules->profile = decode_u8(in);
    rules->version = decode_u32(in);
    rules->keep_fragment = decode_u8(in);
    rules->sort_query = decode_u8(in);
    const size_t count = decode_u32(in);
    if (count > CANON_MAX_STRIP_RULES) {
        in->failed = true;
        return STATUS_OK;
    }
    StripRule *strip_params = arena_allocate(arena, count * sizeof *strip_params);
    bool is_whole = strip_params != NULL;
    for (size_t i = 0; is_whole && i < count; i++) {
        strip_params[i].name = arena_copy(arena, decode_slice(in));
        strip_params[i].host = arena_copy(arena, decode_slice(in));
        is_whole = strip_params[i].name && strip_params[i].host;
    }
    rules->strip_params = strip_params;
    rules->strip_param_count = count;
    return is_whole ? STATUS_OK : error_no_memory(error);
}

Status spec_decode(Decoder *in, Arena *arena, FilterSpec *spec, Error *error) {
    *spec = (FilterSpec){.name = arena_copy(arena, decode_slice(in))};
    if (!spec->name) {
        return error_no_memory(error);
    }
    spec->when_full = decode_u8(in);
    const uint32_t layout = decode_u32(in);
    if (!in->failed && layout != LAYOUT_PLAIN && layout != LAYOUT_EXTENDED) {
        return error_set(error, STATUS_FAILED_PRECONDITION,
                         "it has bit layout %u, which needs a newer alreadyseen", layout);
    }
    spec->hash_seed = decode_u64(in);
    spec->engine.kind = decode_u8(in);
    spec->engine.capacity = decode_u64(in);
    spec->engine.error_rate = decode_f64(in);
    spec->engine.shards = decode_u32(in);
    spec->engine.window_seconds = decode_u64(in);
    spec->engine.slices = decode_u32(in);
    TRY(decode_rules(in, arena, &spec->rules, error));
    if (layout == LAYOUT_EXTENDED) {
        TRY(extensions_read(decode_slice(in), decode_extension, &(SpecTarget){spec, arena}, error));
    }
    if (in->failed) {
        return error_set(error, STATUS_DATA_LOSS, "its settings are malformed");
    }
    const Status status = filter_spec_resolve(spec, error);
    if (status == STATUS_INVALID_ARGUMENT) {
        return error_wrap(error, STATUS_FAILED_PRECONDITION, "it needs a newer alreadyseen");
    }
    return status;
}
