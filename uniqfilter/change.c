// From a request to a change, and from a change to the next definition.
#include "uniqfilter/change.h"

#include "base/macros.h"
#include "base/units.h"
#include "uniqfilter/canon/rule.h"

// A change is one of these, the new revision, and then settings or entries to the end.
enum { CHANGE_SETTINGS = 1, CHANGE_SITES = 2 };

// It follows the clock, so that two changes differ even if a Restore or a failover undid the first.
static void begin_change(const Definition *current, uint8_t kind, int64_t now_ms, Buffer *change) {
    encode_u8(change, kind);
    encode_u64(change, MAX(current->spec.changes.revision + 1, (uint64_t)MAX(now_ms, 0)));
}

void change_plan_revision(const Definition *current, int64_t now_ms, Buffer *change) {
    begin_change(current, CHANGE_SITES, now_ms, change);
}

typedef bool Equality(const void *left, const void *right);

typedef struct {
    const void *items;
    size_t count;
} List;

static bool list_has(List list, const void *item, size_t size, Equality *equals) {
    for (size_t i = 0; i < list.count; i++) {
        if (equals((const char *)list.items + i * size, item)) {
            return true;
        }
    }
    return false;
}

// Removes, and then appends what is not yet there. The items are NULL when out of memory.
static List list_edit(List list, List remove, List add, size_t size, Equality *equals,
                      Arena *arena) {
    char *items = arena_allocate(arena, (list.count + add.count) * size);
    List edited = {items, 0};
    for (size_t i = 0; items && i < list.count + add.count; i++) {
        const bool is_old = i < list.count;
        const char *item = is_old ? (const char *)list.items + i * size
                                  : (const char *)add.items + (i - list.count) * size;
        if (!list_has(is_old ? remove : edited, item, size, equals)) {
            memcpy(items + edited.count++ * size, item, size);
        }
    }
    return edited;
}

static bool is_same_strip_rule(const void *left, const void *right) {
    return strip_rule_equals(left, right);
}

static List strip_params_of(const CanonRules *rules) {
    return (List){rules->strip_params, rules->strip_param_count};
}

static bool is_same_rule(const void *left, const void *right) {
    return rule_equals(left, right);
}

static List rules_of(const CanonRules *rules) {
    return (List){rules->rules, rules->rule_count};
}

static Status edit_rules(const FilterUpdate *update, Arena *arena, CanonRules *rules,
                         Error *error) {
    const CanonRules *add = &update->add;
    const CanonRules *remove = &update->remove;
    // This bounds the work below.
    if (MAX(add->strip_param_count, remove->strip_param_count) > CANON_MAX_STRIP_RULES ||
        MAX(add->rule_count, remove->rule_count) > CANON_MAX_RULES) {
        return error_set(error, STATUS_INVALID_ARGUMENT,
                         "a filter has at most %d strip_params and %d rules", CANON_MAX_STRIP_RULES,
                         CANON_MAX_RULES);
    }
    const List strip_params =
        list_edit(strip_params_of(rules), strip_params_of(remove), strip_params_of(add),
                  sizeof(StripRule), is_same_strip_rule, arena);
    const List list = list_edit(rules_of(rules), rules_of(remove), rules_of(add), sizeof(Rule),
                                is_same_rule, arena);
    rules->strip_params = strip_params.items;
    rules->strip_param_count = strip_params.count;
    rules->rules = list.items;
    rules->rule_count = list.count;
    return strip_params.items && list.items ? STATUS_OK : error_no_memory(error);
}

static Status plan_update(const Definition *current, const FilterUpdate *update, int64_t now_ms,
                          Buffer *change, Error *error) {
    FilterSpec spec = current->spec;
    spec.changes = (LiveChanges){0};
    Buffer before = {0};
    Buffer after = {0};
    Arena arena = {0};
    spec_encode(&spec, &before);
    spec.when_full = update->when_full ? update->when_full : spec.when_full;
    Status status = edit_rules(update, &arena, &spec.rules, error);
    if (status == STATUS_OK) {
        status = filter_spec_resolve(&spec, error);
    }
    if (status == STATUS_OK) {
        spec_encode(&spec, &after);
        change->failed |= before.failed || after.failed;
    }
    if (status == STATUS_OK && !slice_equals(buffer_slice(&before), buffer_slice(&after))) {
        begin_change(current, CHANGE_SETTINGS, now_ms, change);
        buffer_append(change, after.data, after.size);
    }
    buffer_free(&before);
    buffer_free(&after);
    arena_free(&arena);
    return status;
}

static Status plan_site(const Definition *current, const Site *site, int64_t now_ms, Buffer *change,
                        Error *error) {
    Buffer entries = {0};
    const Status status = site_make_entries(site, current->canonicalizer,
                                            current->spec.changes.sites, &entries, error);
    if (status == STATUS_OK && entries.size > 0) {
        begin_change(current, CHANGE_SITES, now_ms, change);
        buffer_append(change, entries.data, entries.size);
    }
    buffer_free(&entries);
    return status;
}

Status change_plan(const Definition *current, const ChangeRequest *request, int64_t now_ms,
                   Buffer *change, Error *error) {
    TRY(request->site ? plan_site(current, request->site, now_ms, change, error)
                      : plan_update(current, request->update, now_ms, change, error));
    return change->failed ? error_no_memory(error) : STATUS_OK;
}

static Status check_limits(const FilterSpec *spec, Error *error) {
    if (sites_count(spec->changes.sites) > SITES_MAX_ENTRIES) {
        return error_set(error, STATUS_RESOURCE_EXHAUSTED,
                         "filter %s has reached the limit of %s forgotten sites. Only those can "
                         "be forgotten again",
                         spec->name, format_count(SITES_MAX_ENTRIES).text);
    }
    return STATUS_OK;
}

static Status apply(Definition *current, Decoder *in, Arena *arena, Buffer *sites, Definition **out,
                    Error *error) {
    const uint8_t kind = decode_u8(in);
    LiveChanges changes = {decode_u64(in), current->digest, current->spec.changes.sites};
    FilterSpec spec = current->spec;
    if (kind == CHANGE_SETTINGS) {
        TRY(spec_decode(in, arena, &spec, error));
        spec.name = current->spec.name;
        spec.engine = current->spec.engine;
        spec.engine.has_overflow |=
            spec.when_full == WHEN_FULL_GROW && engine_can_overflow(&spec.engine);
    } else if (kind == CHANGE_SITES && in->rest.size % SITE_ENTRY_BYTES == 0) {
        sites_merge(changes.sites, decode_bytes(in, in->rest.size), sites);
        changes.sites = buffer_slice(sites);
    } else {
        in->failed = true;
    }
    if (!decode_finished(in) || changes.revision <= current->spec.changes.revision) {
        return error_set(error, STATUS_DATA_LOSS, "the change of settings is malformed");
    }
    spec.changes = changes;
    TRY(sites->failed ? error_no_memory(error) : check_limits(&spec, error));
    return kind == CHANGE_SITES ? definition_derive(current, &spec, out, error)
                                : definition_create(&spec, out, error);
}

Status change_apply(Definition *current, Slice change, Definition **out, Error *error) {
    Arena arena = {0};
    Buffer sites = {0};
    const Status status = apply(current, &(Decoder){.rest = change}, &arena, &sites, out, error);
    arena_free(&arena);
    buffer_free(&sites);
    return status;
}
