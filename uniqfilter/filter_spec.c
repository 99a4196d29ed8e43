// Checks, defaults and comparison of filter definitions.
#include "uniqfilter/filter_spec.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

#include "base/macros.h"
#include "base/random.h"
#include "base/units.h"
#include "uniqfilter/canon/rule.h"

const char *when_full_name(WhenFull when_full) {
    switch (when_full) {
    case WHEN_FULL_WARN:
        return "warn";
    case WHEN_FULL_REFUSE:
        return "refuse";
    case WHEN_FULL_GROW:
        return "grow";
    default:
        return NULL;
    }
}

Status name_check(Slice name, const char *field, Error *error) {
    bool is_legal = name.size >= 1 && name.size <= NAME_MAX_BYTES;
    for (size_t i = 0; is_legal && i < name.size; i++) {
        const unsigned char c = (unsigned char)name.data[i];
        is_legal = (isascii(c) && isalnum(c)) || (i > 0 && (c == '_' || c == '-' || c == '.'));
    }
    if (!is_legal) {
        return error_set(error, STATUS_INVALID_ARGUMENT,
                         "%s must be 1 to %d letters, digits, '_', '-' or '.', and start with a "
                         "letter or digit",
                         field, NAME_MAX_BYTES);
    }
    return STATUS_OK;
}

Status filter_spec_resolve(FilterSpec *spec, Error *error) {
    if (!spec->name || spec->name[0] == '\0') {
        spec->name = DEFAULT_FILTER_NAME;
    }
    TRY(name_check(slice_of(spec->name), "name", error));
    spec->engine.has_overflow |= spec->when_full == WHEN_FULL_GROW && !engine_grows(&spec->engine);
    TRY(engine_spec_resolve(&spec->engine, error));
    if (spec->when_full == WHEN_FULL_UNSPECIFIED) {
        spec->when_full = WHEN_FULL_WARN;
    }
    if (!when_full_name(spec->when_full)) {
        return error_set(error, STATUS_INVALID_ARGUMENT,
                         "when_full %d is unknown; choose warn, refuse or grow",
                         (int)spec->when_full);
    }
    while (spec->hash_seed == 0) {
        spec->hash_seed = random_u64();
    }
    return canon_rules_resolve(&spec->rules, error);
}

#define differs(...) error_set(error, STATUS_ALREADY_EXISTS, __VA_ARGS__)

static Status match_name(const char *field, const char *wanted, const char *actual, Error *error) {
    return !wanted || strcmp(wanted, actual) == 0
               ? STATUS_OK
               : differs("its %s is %s, not %s", field, actual, wanted);
}

static Status match_count(const char *field, uint64_t wanted, uint64_t actual, Error *error) {
    return wanted == 0 || wanted == actual
               ? STATUS_OK
               : differs("its %s is %s, not %s", field, format_count(actual).text,
                         format_count(wanted).text);
}

static Status match_error_rate(const EngineSpec *wanted, double actual, Error *error) {
    EngineSpec rate = {.error_rate = wanted->error_rate, .hash_count = wanted->hash_count};
    if (rate.error_rate == 0 && rate.hash_count == 0) {
        return STATUS_OK;
    }
    TRY(engine_spec_resolve(&rate, error));
    if (rate.error_rate == actual) {
        return STATUS_OK;
    }
    return wanted->hash_count
               ? differs("its error_rate is %.15g, not the 2^-%u that hash_count asks for", actual,
                         wanted->hash_count)
               : differs("its error_rate is %.15g, not %.15g", actual, wanted->error_rate);
}

bool strip_rule_equals(const StripRule *left, const StripRule *right) {
    return strcmp(left->name, right->name) == 0 && strcasecmp(left->host, right->host) == 0;
}

bool has_strip_rule(const CanonRules *rules, const StripRule *rule) {
    bool found = false;
    for (size_t i = 0; !found && i < rules->strip_param_count; i++) {
        found = strip_rule_equals(&rules->strip_params[i], rule);
    }
    return found;
}

static bool has_all_strip_rules(const CanonRules *rules, const CanonRules *of) {
    bool found = true;
    for (size_t i = 0; found && i < of->strip_param_count; i++) {
        found = has_strip_rule(rules, &of->strip_params[i]);
    }
    return found;
}

static bool has_same_rule_list(const CanonRules *a, const CanonRules *b) {
    bool is_same = a->rule_count == b->rule_count;
    for (size_t i = 0; is_same && i < a->rule_count; i++) {
        is_same = rule_equals(&a->rules[i], &b->rules[i]);
    }
    return is_same;
}

static Status match_rules(const CanonRules *wanted, const CanonRules *actual, Error *error) {
    TRY(match_name("profile", profile_name(wanted->profile), profile_name(actual->profile), error));
    TRY(match_count("profile version", wanted->version, actual->version, error));
    if (wanted->keep_fragment && !actual->keep_fragment) {
        return differs("its keep_fragment is off, not on");
    }
    if (wanted->sort_query && !actual->sort_query) {
        return differs("its sort_query is off, not on");
    }
    if (wanted->strip_param_count > 0 &&
        !(has_all_strip_rules(wanted, actual) && has_all_strip_rules(actual, wanted))) {
        return differs("its strip_params are not the ones given");
    }
    if (wanted->rule_count > 0 && !has_same_rule_list(wanted, actual)) {
        return differs("its rules are not the ones given, in that order");
    }
    return STATUS_OK;
}

static Status match_settings(const FilterSpec *wanted, const FilterSpec *actual, Error *error) {
    const EngineSpec *asked = &wanted->engine;
    const EngineSpec *engine = &actual->engine;
    TRY(match_name("engine", engine_kind_name(asked->kind), engine_kind_name(engine->kind), error));
    TRY(match_count("capacity (expected size)", asked->capacity, engine->capacity, error));
    TRY(match_error_rate(asked, engine->error_rate, error));
    TRY(match_count("shards", asked->shards, engine->shards, error));
    TRY(match_count("window_seconds", asked->window_seconds, engine->window_seconds, error));
    TRY(match_count("slices", asked->slices, engine->slices, error));
    TRY(match_count("fingerprint_bits", asked->fingerprint_bits, engine->fingerprint_bits, error));
    if (asked->keep_times && !engine->keep_times) {
        return differs("its keep_times is off, not on");
    }
    TRY(match_name("when_full", when_full_name(wanted->when_full),
                   when_full_name(actual->when_full), error));
    if (wanted->hash_seed != 0 && wanted->hash_seed != actual->hash_seed) {
        return differs("its hash_seed is not %" PRIu64, wanted->hash_seed);
    }
    return match_rules(&wanted->rules, &actual->rules, error);
}

Status filter_spec_match(const FilterSpec *wanted, const FilterSpec *actual, Error *error) {
    // What was left out is judged by the filter that exists, not by the defaults.
    FilterSpec filled = *wanted;
    EngineSpec *engine = &filled.engine;
    engine->kind = engine->kind ? engine->kind : actual->engine.kind;
    if (engine_needs_window(engine->kind) && engine->window_seconds == 0) {
        engine->window_seconds = MAX(actual->engine.window_seconds, 1);
    }
    engine->keep_times |= engine->kind == actual->engine.kind && actual->engine.keep_times;
    filled.rules.profile = filled.rules.profile ? filled.rules.profile : actual->rules.profile;
    TRY(filter_spec_resolve(&filled, error));
    return match_settings(wanted, actual, error);
}

bool filter_spec_copy(const FilterSpec *spec, Arena *arena, FilterSpec *copy) {
    const size_t count = spec->rules.strip_param_count;
    StripRule *rules = arena_allocate(arena, count * sizeof *rules);
    const char *name = arena_copy(arena, slice_of(spec->name ? spec->name : ""));
    bool is_whole = rules && name;
    for (size_t i = 0; is_whole && i < count; i++) {
        rules[i].name = arena_copy(arena, slice_of(spec->rules.strip_params[i].name));
        rules[i].host = arena_copy(arena, slice_of(spec->rules.strip_params[i].host));
        is_whole = rules[i].name && rules[i].host;
    }
    *copy = *spec;
    copy->name = name;
    copy->changes.sites = (Slice){0};
    copy->rules.strip_params = rules;
    copy->rules.rules = rules_copy(spec->rules.rules, spec->rules.rule_count, arena);
    return is_whole && copy->rules.rules;
}
