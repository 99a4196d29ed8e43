// A filter's rules made ready to run, in a hash table by host.
#include "uniqfilter/canon/rule_list.h"

#include <stdlib.h>

#include "base/macros.h"
#include "uniqfilter/canon/domain_filter.h"
#include "uniqfilter/canon/host.h"
#include "uniqfilter/canon/prefilter.h"
#include "uniqfilter/canon/rule.h"
#include "uniqfilter/canon/text.h"

struct RuleLink {
    const ReadyRule *rule;
    const RuleLink *next;
};

typedef struct {
    const RuleLink *first;
    RuleLink *last;
} RuleChain;

typedef struct {
    Slice host;
    RuleChain with_subdomains;
    // Under a profile that drops "www.", a rule for www.example.org is here at example.org.
    RuleChain alone;
} HostRules;

typedef struct {
    HostRules *rules; // NULL if the slot is free.
    uint64_t id;      // Of the host.
    Prefilter prefilter;
} HostSlot;

struct RuleList {
    Arena memory;
    const Scanner *scanner;
    RuleChain everywhere;
    Prefilter everywhere_prefilter;
    bool has_host_rules;
    DomainFilter *hosts; // Those of the slots.
    HostSlot *slots;     // At most half are used.
    size_t slot_mask;
    size_t count;
    ReadyRule rules[];
};

// The filter of hosts uses an id's lowest bits.
static size_t first_slot(const RuleList *list, uint64_t id) {
    return id >> 32 & list->slot_mask;
}

// The slot that has the id, or else a free one. Rules' hosts will not share an id by chance, but a
// crawled host can be made to share one. So its name is compared before a rule runs.
static HostSlot *find_slot(const RuleList *list, uint64_t id) {
    size_t at = first_slot(list, id);
    while (list->slots[at].id != id && list->slots[at].rules) {
        at = (at + 1) & list->slot_mask;
    }
    return &list->slots[at];
}

// ---- Making a list

typedef struct {
    RuleList *list;
    KeyHostFinder *find_key_host; // NULL if the rules are only being checked.
    void *context;
    Idna *idna;
    Buffer text;
    Buffer host;
    Buffer scratch;
} RuleListBuilder;

#define invalid(...) error_set(error, STATUS_INVALID_ARGUMENT, __VA_ARGS__)

static Status prepare_action(RuleListBuilder *builder, const Rule *rule, ReadyRule *ready,
                             Error *error) {
    if (!rule->name[0] == !rule->pattern[0] || (rule->name[0] && rule->replacement[0])) {
        return invalid("give either a name, or a pattern and its replacement");
    }
    if (rule->pattern[0]) {
        return pattern_create(rule, &ready->pattern, error);
    }
    ready->built_in = built_in_rule_find(rule->name);
    if (!ready->built_in) {
        buffer_reset(&builder->scratch);
        built_in_rules_list(&builder->scratch);
        return invalid("no built-in rule has that name; they are %.*s. A pattern is written "
                       "s|PATTERN|REPLACEMENT|",
                       SLICE_ARGS(buffer_slice(&builder->scratch)));
    }
    return STATUS_OK;
}

static Status prepare_host(RuleListBuilder *builder, Slice typed, Error *error) {
    builder->host.size = 0;
    if (typed.size == 0) {
        return STATUS_OK;
    }
    const Refusal refusal =
        host_append_typed(builder->idna, typed, &builder->scratch, &builder->host);
    if (builder->host.failed || builder->scratch.failed) {
        return error_no_memory(error);
    }
    if (MAX(typed.size, builder->host.size) > RULE_MAX_HOST_BYTES) {
        return invalid("the host is longer than the limit of %d bytes", RULE_MAX_HOST_BYTES);
    }
    return refusal ? invalid("\"%s\" %s", typed.data, refusal) : STATUS_OK;
}

static bool append_link(RuleList *list, RuleChain *chain, const ReadyRule *rule) {
    RuleLink *link = arena_allocate(&list->memory, sizeof *link);
    if (!link) {
        return false;
    }
    *link = (RuleLink){.rule = rule};
    *(chain->last ? &chain->last->next : &chain->first) = link;
    chain->last = link;
    return true;
}

static bool index_at(RuleList *list, Slice host, bool with_subdomains, const ReadyRule *rule) {
    const uint64_t id = domain_id(host);
    HostSlot *slot = find_slot(list, id);
    if (!slot->rules) {
        const char *copy = arena_copy(&list->memory, host);
        if (!copy || !(slot->rules = arena_allocate(&list->memory, sizeof *slot->rules))) {
            return false;
        }
        *slot->rules = (HostRules){.host = {copy, host.size}};
        slot->id = id;
        list->has_host_rules = true;
        domain_filter_add(list->hosts, id, !text_has(host, '.'));
    }
    HostRules *rules = slot->rules;
    return append_link(list, with_subdomains ? &rules->with_subdomains : &rules->alone, rule);
}

static bool index_rule(RuleListBuilder *builder, const ReadyRule *rule) {
    RuleList *list = builder->list;
    const Slice host = text_since(&builder->host, 0);
    if (host.size == 0) {
        return append_link(list, &list->everywhere, rule);
    }
    builder->scratch.size = 0;
    if (!builder->find_key_host(builder->context, host, &builder->scratch) ||
        builder->scratch.failed) {
        return false;
    }
    const Slice key_host = buffer_slice(&builder->scratch);
    return index_at(list, host, true, rule) &&
           (slice_equals(key_host, host) || index_at(list, key_host, false, rule));
}

static Status add_rule(RuleListBuilder *builder, const Rule *rule, Error *error) {
    RuleList *list = builder->list;
    ReadyRule *ready = &list->rules[list->count++];
    builder->text.size = 0;
    rule_format(rule, &builder->text);
    ready->text = arena_copy(&list->memory, buffer_slice(&builder->text));
    if (!ready->text || builder->text.failed) {
        return error_no_memory(error);
    }
    Status status = prepare_action(builder, rule, ready, error);
    if (status == STATUS_OK) {
        status = prepare_host(builder, slice_of(rule->host), error);
    }
    if (status != STATUS_OK) {
        return error_wrap(error, status, "rule \"%.200s\"", ready->text);
    }
    if (!builder->find_key_host) {
        return STATUS_OK;
    }
    if (ready->pattern) {
        pattern_optimize(ready->pattern);
    }
    return index_rule(builder, ready) ? STATUS_OK : error_no_memory(error);
}

static void add_to_prefilter(RuleChain chain, Prefilter *prefilter, Buffer *needles) {
    for (const RuleLink *link = chain.first; link; link = link->next) {
        if (link->rule->built_in) {
            prefilter_add_built_in(prefilter, link->rule->built_in);
        } else {
            prefilter_add_pattern(prefilter, link->rule->pattern, needles);
        }
    }
}

static bool make_prefilter(RuleListBuilder *builder, const HostRules *rules, Prefilter *prefilter) {
    Buffer *needles = &builder->scratch;
    needles->size = 0;
    add_to_prefilter(rules->with_subdomains, prefilter, needles);
    add_to_prefilter(rules->alone, prefilter, needles);
    return prefilter_finish(prefilter, needles, &builder->list->memory);
}

static bool make_prefilters(RuleListBuilder *builder) {
    RuleList *list = builder->list;
    for (HostSlot *slot = list->slots; slot <= list->slots + list->slot_mask; slot++) {
        if (slot->rules && !make_prefilter(builder, slot->rules, &slot->prefilter)) {
            return false;
        }
    }
    return make_prefilter(builder, &(HostRules){.with_subdomains = list->everywhere},
                          &list->everywhere_prefilter);
}

static Status check_size(const Rule *rules, size_t count, Error *error) {
    if (count > CANON_MAX_RULES) {
        return invalid("rules: %zu rules are more than the limit of %d", count, CANON_MAX_RULES);
    }
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        bytes += strlen(rules[i].name) + strlen(rules[i].pattern) + strlen(rules[i].replacement) +
                 strlen(rules[i].host);
    }
    return bytes > CANON_MAX_RULES_BYTES
               ? invalid("rules: together they are longer than the limit of 1 MiB")
               : STATUS_OK;
}

static RuleList *allocate_list(size_t count) {
    size_t slot_count = 1;
    while (slot_count <= 4 * count) { // A rule can be at two hosts.
        slot_count *= 2;
    }
    RuleList *list = calloc(1, sizeof *list + count * sizeof(ReadyRule));
    if (!list || !(list->slots = calloc(slot_count, sizeof(HostSlot))) ||
        !(list->hosts = domain_filter_create(count))) {
        rule_list_destroy(list);
        return NULL;
    }
    list->scanner = scanner_at(scanner_count() - 1);
    list->slot_mask = slot_count - 1;
    return list;
}

Status rule_list_create(const Rule *rules, size_t count, KeyHostFinder *find_key_host,
                        void *context, RuleList **out, Error *error) {
    TRY(check_size(rules, count, error));
    RuleListBuilder builder = {allocate_list(count), find_key_host, context, .idna = idna_create()};
    Status status = builder.list && builder.idna ? STATUS_OK : error_no_memory(error);
    for (size_t i = 0; status == STATUS_OK && i < count; i++) {
        status = add_rule(&builder, &rules[i], error);
    }
    if (status == STATUS_OK && !make_prefilters(&builder)) {
        status = error_no_memory(error);
    }
    idna_destroy(builder.idna);
    buffer_free(&builder.text);
    buffer_free(&builder.host);
    buffer_free(&builder.scratch);
    if (status != STATUS_OK) {
        rule_list_destroy(builder.list);
        return status;
    }
    *out = builder.list;
    return STATUS_OK;
}

void rule_list_destroy(RuleList *list) {
    if (list) {
        for (size_t i = 0; i < list->count; i++) {
            pattern_destroy(list->rules[i].pattern);
        }
        arena_free(&list->memory);
        free(list->hosts);
        free(list->slots);
        free(list);
    }
}

Status rule_list_check(const Rule *rules, size_t count, Error *error) {
    RuleList *list = NULL;
    TRY(count > 0 ? rule_list_create(rules, count, NULL, NULL, &list, error) : STATUS_OK);
    rule_list_destroy(list);
    return STATUS_OK;
}

void rule_list_hosts(const RuleList *list, Slice suffix, Buffer *hosts) {
    for (size_t at = 0; at <= list->slot_mask; at++) {
        const HostRules *rules = list->slots[at].rules;
        if (rules && text_ends_with(rules->host, suffix)) {
            buffer_append(hosts, rules->host.data, rules->host.size + 1);
        }
    }
}

// ---- Finding a key's rules

static void add_chain(RuleCursor *cursor, RuleChain chain) {
    if (chain.first) {
        cursor->chains[cursor->chain_count++] = chain.first;
    }
}

static void add_domain(RuleCursor *cursor, const RuleList *list, Slice domain, bool is_whole_host) {
    const uint64_t id = domain_id(domain);
    const HostRules *rules =
        domain_filter_may_have(list->hosts, id) ? find_slot(list, id)->rules : NULL;
    if (rules && slice_equals(rules->host, domain)) {
        add_chain(cursor, rules->with_subdomains);
        add_chain(cursor, is_whole_host ? rules->alone : (RuleChain){0});
    }
}

void rule_list_select(const RuleList *list, Slice key, RuleCursor *cursor) {
    cursor->chain_count = 0;
    add_chain(cursor, list->everywhere);
    if (!list->has_host_rules) {
        return;
    }
    PlainHost plain;
    if (list->scanner->find_hosts(&key, 1, &plain)) {
        for (BitSet left = plain.labels; left != 0;) {
            const bool is_whole_host = left == plain.labels;
            add_domain(cursor, list, text_from(text_first(key, plain.end), bit_set_take(&left)),
                       is_whole_host);
        }
        return;
    }
    const Slice host = host_without_final_dots(url_split(key).host);
    for (size_t at = 0; at < host.size; at += text_find(text_from(host, at), '.') + 1) {
        if (host.size - at <= RULE_MAX_HOST_BYTES) {
            add_domain(cursor, list, text_from(host, at), at == 0);
        }
    }
}

const ReadyRule *rule_cursor_next(RuleCursor *cursor) {
    if (cursor->chain_count == 0) {
        return NULL;
    }
    const RuleLink **earliest = &cursor->chains[0];
    for (size_t i = 1; i < cursor->chain_count; i++) {
        if (cursor->chains[i]->rule < (*earliest)->rule) {
            earliest = &cursor->chains[i];
        }
    }
    const RuleLink *link = *earliest;
    *earliest = link->next ? link->next : cursor->chains[--cursor->chain_count];
    return link->rule;
}

// ---- The pre-check

typedef struct {
    const RuleList *list;
    const Slice *keys;
    const PlainHost *hosts;
    BitSet may_change;
} RulePrecheck;

static inline void check_key(RulePrecheck *check, const Prefilter *prefilter, size_t i) {
    check->may_change |= bit_set_if(
        prefilter_may_change(prefilter, check->list->scanner, check->keys[i], &check->hosts[i]), i);
}

static void precheck_domains(void *context, const KeyDomains *domains) {
    RulePrecheck *check = context;
    const RuleList *list = check->list;
    for (BitSet left = domains->keys; left != 0;) {
        __builtin_prefetch(&list->slots[first_slot(list, domains->ids[bit_set_take(&left)])]);
    }
    const Prefilter *prefilters[BIT_SET_SIZE];
    for (BitSet left = domains->keys; left != 0;) {
        const size_t i = bit_set_take(&left);
        prefilters[i] = &find_slot(list, domains->ids[i])->prefilter;
        __builtin_prefetch(prefilters[i]->needles);
    }
    for (BitSet left = domains->keys; left != 0;) {
        const size_t i = bit_set_take(&left);
        check_key(check, prefilters[i], i);
    }
}

BitSet rule_list_precheck(const RuleList *list, const Slice *keys, const PlainHost *hosts,
                          BitSet chosen) {
    RulePrecheck check = {list, keys, hosts, 0};
    for (BitSet left = list->everywhere.first ? chosen : 0; left != 0;) {
        check_key(&check, &list->everywhere_prefilter, bit_set_take(&left));
    }
    if (list->has_host_rules) {
        domain_filter_search(list->hosts, keys, hosts, chosen & ~check.may_change, precheck_domains,
                             &check);
    }
    return chosen & ~check.may_change;
}
