// A hash table of the hosts that have rules.
#include "uniqfilter/canon/rule_index.h"

#include <stdlib.h>

#include "uniqfilter/canon/domain_filter.h"
#include "uniqfilter/canon/host.h"
#include "uniqfilter/canon/prefilter.h"
#include "uniqfilter/canon/text.h"

struct RuleLink {
    const ReadyRule *rule;
    const RuleLink *next;
};

struct RuleChain {
    const RuleLink *first;
    const RuleChain *wider; // NULL after the rules of all hosts.
    RuleLink *last;
};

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

struct RuleIndex {
    Arena memory;
    const Scanner *scanner;
    HostRules everywhere;
    Prefilter everywhere_prefilter;
    bool has_hosts;
    DomainFilter *hosts; // Those of the slots.
    HostSlot *slots;     // At most half are used.
    size_t slot_mask;
};

// The filter of hosts uses an id's lowest bits.
static size_t first_slot(const RuleIndex *index, uint64_t id) {
    return id >> 32 & index->slot_mask;
}

// The slot that has the id, or else a free one. Rules' hosts will not share an id by chance, but a
// crawled host can be made to share one. So its name is compared before a rule runs.
static HostSlot *find_slot(const RuleIndex *index, uint64_t id) {
    size_t at = first_slot(index, id);
    while (index->slots[at].id != id && index->slots[at].rules) {
        at = (at + 1) & index->slot_mask;
    }
    return &index->slots[at];
}

// ---- Finding a key's rules

// NULL if the domain has none of its own.
static const RuleChain *find_domain(const RuleIndex *index, Slice domain, bool is_whole_host) {
    const uint64_t id = domain_id(domain);
    const HostRules *rules =
        domain_filter_may_have(index->hosts, id) ? find_slot(index, id)->rules : NULL;
    if (!rules || !slice_equals(rules->host, domain)) {
        return NULL;
    }
    return is_whole_host ? &rules->alone : &rules->with_subdomains;
}

// Tries each domain of `host` from the one at `start` on.
static const RuleChain *find_from(const RuleIndex *index, Slice host, size_t start) {
    const RuleChain *chain = NULL;
    for (size_t at = start; !chain && at < host.size;
         at += text_find(text_from(host, at), '.') + 1) {
        if (host.size - at <= RULE_MAX_HOST_BYTES) {
            chain = find_domain(index, text_from(host, at), at == 0);
        }
    }
    return chain ? chain : &index->everywhere.with_subdomains;
}

const RuleChain *rule_index_find_plain(const RuleIndex *index, Slice key, const PlainHost *host) {
    const RuleChain *chain = NULL;
    for (BitSet left = index->has_hosts ? host->labels : 0; !chain && left != 0;) {
        const bool is_whole_host = left == host->labels;
        const Slice domain = text_from(text_first(key, host->end), bit_set_take(&left));
        chain = find_domain(index, domain, is_whole_host);
    }
    return chain ? chain : &index->everywhere.with_subdomains;
}

const RuleChain *rule_index_find(const RuleIndex *index, Slice key) {
    if (!index->has_hosts) {
        return &index->everywhere.with_subdomains;
    }
    PlainHost host;
    return index->scanner->find_hosts(&key, 1, &host)
               ? rule_index_find_plain(index, key, &host)
               : find_from(index, host_without_final_dots(url_split(key).host), 0);
}

// ---- Making an index

RuleIndex *rule_index_create(size_t most_hosts) {
    size_t slot_count = 1;
    while (slot_count <= 2 * most_hosts) {
        slot_count *= 2;
    }
    RuleIndex *index = calloc(1, sizeof *index);
    if (!index || !(index->slots = calloc(slot_count, sizeof(HostSlot))) ||
        !(index->hosts = domain_filter_create(most_hosts))) {
        rule_index_destroy(index);
        return NULL;
    }
    index->scanner = scanner_at(scanner_count() - 1);
    index->slot_mask = slot_count - 1;
    return index;
}

void rule_index_destroy(RuleIndex *index) {
    if (index) {
        arena_free(&index->memory);
        free(index->hosts);
        free(index->slots);
        free(index);
    }
}

static HostRules *claim_host(RuleIndex *index, Slice host) {
    const uint64_t id = domain_id(host);
    HostSlot *slot = find_slot(index, id);
    if (!slot->rules) {
        const char *copy = arena_copy(&index->memory, host);
        if (!copy || !(slot->rules = arena_allocate(&index->memory, sizeof *slot->rules))) {
            return NULL;
        }
        *slot->rules = (HostRules){.host = {copy, host.size}};
        slot->id = id;
        index->has_hosts = true;
        domain_filter_add(index->hosts, id, !text_has(host, '.'));
    }
    return slot->rules;
}

bool rule_index_add(RuleIndex *index, Slice host, bool with_subdomains, const ReadyRule *rule) {
    HostRules *rules = host.size > 0 ? claim_host(index, host) : &index->everywhere;
    RuleLink *link = arena_allocate(&index->memory, sizeof *link);
    if (!rules || !link) {
        return false;
    }
    *link = (RuleLink){.rule = rule};
    RuleChain *chain = with_subdomains ? &rules->with_subdomains : &rules->alone;
    *(chain->last ? &chain->last->next : &chain->first) = link;
    chain->last = link;
    return true;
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

static bool make_prefilter(RuleIndex *index, const HostRules *rules, Prefilter *prefilter) {
    Buffer needles = {0};
    add_to_prefilter(rules->with_subdomains, prefilter, &needles);
    add_to_prefilter(rules->alone, prefilter, &needles);
    const bool is_made = prefilter_finish(prefilter, &needles, &index->memory);
    buffer_free(&needles);
    return is_made;
}

bool rule_index_finish(RuleIndex *index) {
    for (HostSlot *slot = index->slots; slot <= index->slots + index->slot_mask; slot++) {
        HostRules *rules = slot->rules;
        if (!rules) {
            continue;
        }
        rules->alone.wider = &rules->with_subdomains;
        rules->with_subdomains.wider =
            find_from(index, rules->host, text_find(rules->host, '.') + 1);
        if (!make_prefilter(index, rules, &slot->prefilter)) {
            return false;
        }
    }
    return make_prefilter(index, &index->everywhere, &index->everywhere_prefilter);
}

void rule_index_hosts(const RuleIndex *index, Slice suffix, Buffer *hosts) {
    for (size_t at = 0; at <= index->slot_mask; at++) {
        const HostRules *rules = index->slots[at].rules;
        if (rules && text_ends_with(rules->host, suffix)) {
            buffer_append(hosts, rules->host.data, rules->host.size + 1);
        }
    }
}

// ---- Running through a key's rules

void rule_cursor_open(RuleCursor *cursor, const RuleChain *chain) {
    for (cursor->chain_count = 0; chain; chain = chain->wider) {
        cursor->chains[cursor->chain_count] = chain->first;
        cursor->chain_count += chain->first != NULL;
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
    const RuleIndex *index;
    const Slice *keys;
    const PlainHost *hosts;
    BitSet may_change;
} RulePrecheck;

static inline void check_key(RulePrecheck *check, const Prefilter *prefilter, size_t i) {
    check->may_change |= bit_set_if(
        prefilter_may_change(prefilter, check->index->scanner, check->keys[i], &check->hosts[i]),
        i);
}

// Each loop fetches what the next one reads.
static void check_domains(void *context, const KeyDomains *domains) {
    RulePrecheck *check = context;
    const RuleIndex *index = check->index;
    for (BitSet left = domains->keys; left != 0;) {
        __builtin_prefetch(&index->slots[first_slot(index, domains->ids[bit_set_take(&left)])]);
    }
    const Prefilter *prefilters[BIT_SET_SIZE];
    for (BitSet left = domains->keys; left != 0;) {
        const size_t i = bit_set_take(&left);
        prefilters[i] = &find_slot(index, domains->ids[i])->prefilter;
        __builtin_prefetch(prefilters[i]->needles);
    }
    for (BitSet left = domains->keys; left != 0;) {
        const size_t i = bit_set_take(&left);
        check_key(check, prefilters[i], i);
    }
}

BitSet rule_index_precheck(const RuleIndex *index, const Slice *keys, const PlainHost *hosts,
                           BitSet chosen) {
    RulePrecheck check = {index, keys, hosts, 0};
    for (BitSet left = index->everywhere.with_subdomains.first ? chosen : 0; left != 0;) {
        check_key(&check, &index->everywhere_prefilter, bit_set_take(&left));
    }
    if (index->has_hosts) {
        domain_filter_search(index->hosts, keys, hosts, chosen & ~check.may_change, check_domains,
                             &check);
    }
    return chosen & ~check.may_change;
}
