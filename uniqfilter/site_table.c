// Finds the forgotten sites that keys are on, and gives those keys other hashes.
#include <stdlib.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/macros.h"
#include "uniqfilter/canon/domain_filter.h"
#include "uniqfilter/canon/text.h"
#include "uniqfilter/site_entry.h"

typedef struct {
    uint64_t id;
    uint64_t salt;
    // For a host's id: bit n is set if the host has an entry with another id, and a path of n bytes
    // modulo 64.
    uint64_t path_sizes;
    uint32_t order; // Its place in the list, from 1.
    bool matches_before_rules;
} Slot;

struct SiteTable {
    const Scanner *scanner;
    DomainFilter *hosts;
    size_t mask;
    Slot slots[];
};

// Where `id` is, or would go.
static size_t slot_index(const SiteTable *table, uint64_t id) {
    size_t index = id & table->mask;
    while (table->slots[index].id != id && table->slots[index].id != 0) {
        index = (index + 1) & table->mask;
    }
    return index;
}

static Slot *claim(SiteTable *table, uint64_t id) {
    Slot *slot = &table->slots[slot_index(table, id)];
    slot->id = id;
    return slot;
}

// All zeros if it is absent.
static const Slot *find(const SiteTable *table, uint64_t id) {
    return &table->slots[slot_index(table, id)];
}

SiteTable *site_table_create(Slice list) {
    size_t slot_count = 1;
    while (slot_count < 3 * sites_count(list)) {
        slot_count *= 2;
    }
    SiteTable *table = calloc(1, sizeof *table + slot_count * sizeof(Slot));
    if (!table || !(table->hosts = domain_filter_create(sites_count(list)))) {
        free(table);
        return NULL;
    }
    table->mask = slot_count - 1;
    table->scanner = scanner_at(scanner_count() - 1);
    const uint64_t localhost = domain_id(SLICE("localhost"));
    uint32_t order = 0;
    for (Decoder in = {.rest = list}; in.rest.size >= SITE_ENTRY_BYTES;) {
        const SiteEntry entry = site_entry_decode(&in);
        domain_filter_add(table->hosts, entry.host_id, entry.host_id == localhost);
        Slot *slot = claim(table, entry.id);
        slot->salt = entry.salt;
        slot->order = ++order;
        slot->matches_before_rules = entry.matches_before_rules;
        if (entry.id != entry.host_id) {
            claim(table, entry.host_id)->path_sizes |= UINT64_C(1) << entry.path_size % 64;
        }
    }
    return table;
}

void site_table_destroy(SiteTable *table) {
    if (table) {
        free(table->hosts);
        free(table);
    }
}

// The entries that match a key.
typedef struct {
    uint64_t salts;                  // Their sum.
    const Slot *latest;              // NULL if there are none.
    const Slot *latest_before_rules; // Of those that have matches_before_rules.
} Matches;

// A slot without an entry has the order 0, and so is never the later.
static inline const Slot *later_of(const Slot *kept, const Slot *slot) {
    return slot->order > (kept ? kept->order : 0) ? slot : kept;
}

static inline void add_match(Matches *matches, const Slot *slot) {
    matches->salts += slot->salt;
    matches->latest = later_of(matches->latest, slot);
    if (slot->matches_before_rules) {
        matches->latest_before_rules = later_of(matches->latest_before_rules, slot);
    }
}

// Adds a host's entries that match the key, other than that for all of the host.
static Matches match_paths(const SiteTable *table, const Slot *host, bool is_whole_host, Slice path,
                           Matches matches) {
    const size_t most = MIN(path.size, SITE_MAX_PREFIX_BYTES);
    for (uint64_t left = host->path_sizes; left != 0; left &= left - 1) {
        for (size_t size = (size_t)__builtin_ctzll(left); size <= most; size += 64) {
            const unsigned allowed =
                (size == path.size ? MATCH_WHOLE_PATH : 0) | (is_whole_host ? MATCH_HOST_ALONE : 0);
            for (unsigned match = size == 0; match <= allowed; match++) {
                if ((match & ~allowed) == 0) {
                    add_match(&matches,
                              find(table, site_id(host->id, text_first(path, size), match)));
                }
            }
        }
    }
    return matches;
}

// Adds the entries of the domain `id`. `rest` is the key from its path on.
static inline Matches match_domain(const SiteTable *table, uint64_t id, bool is_whole_host,
                                   Slice rest, Matches matches) {
    const Slot *host = find(table, id);
    add_match(&matches, host);
    return host->path_sizes == 0 ? matches
                                 : match_paths(table, host, is_whole_host, key_path(rest), matches);
}

static Matches match_any_key(const SiteTable *table, Slice key) {
    Matches matches = {0};
    KeyParts parts;
    if (!key_split(key, &parts)) {
        return matches;
    }
    for (size_t at = 0; at < parts.host.size;) {
        const Slice domain = text_from(parts.host, at);
        const uint64_t id = domain_id(domain);
        if (domain_filter_may_have(table->hosts, id)) {
            matches = match_domain(table, id, at == 0, parts.rest, matches);
        }
        at += text_find(domain, '.') + 1;
    }
    return matches;
}

bool site_table_covers(const SiteTable *table, Slice key) {
    return match_any_key(table, key).latest != NULL;
}

uint64_t site_table_salt_if_moved(const SiteTable *table, Slice profile_key, Slice key) {
    const Slot *before = match_any_key(table, profile_key).latest_before_rules;
    if (!before) {
        return 0;
    }
    const Slot *after = match_any_key(table, key).latest;
    return after && after->order >= before->order ? 0 : before->salt;
}

typedef struct {
    const SiteTable *table;
    const Slice *keys;
    BitSet salted;
    uint64_t salts[BIT_SET_SIZE]; // The sum for each key.
} SaltSearch;

static inline void add_salt(SaltSearch *search, size_t index, uint64_t salt) {
    search->salts[index] += salt;
    search->salted |= bit_set_if(salt != 0, index);
}

static void add_salts(void *context, const KeyDomains *domains) {
    SaltSearch *search = context;
    for (BitSet left = domains->keys; left != 0;) {
        __builtin_prefetch(
            &search->table->slots[domains->ids[bit_set_take(&left)] & search->table->mask]);
    }
    for (BitSet left = domains->keys; left != 0;) {
        const size_t i = bit_set_take(&left);
        const Slice rest = text_between(text_end(domains->names[i]), text_end(search->keys[i]));
        const Matches matches = match_domain(search->table, domains->ids[i],
                                             domains->are_whole_hosts, rest, (Matches){0});
        add_salt(search, i, matches.salts);
    }
}

void site_table_rehash(const SiteTable *table, const Slice *keys, size_t count, Hash *hashes) {
    SaltSearch search = {.table = table, .keys = keys};
    PlainHost hosts[BIT_SET_SIZE];
    const BitSet plain = table->scanner->find_hosts(keys, count, hosts);
    domain_filter_search(table->hosts, keys, hosts, plain, add_salts, &search);
    for (BitSet left = bit_set_below(count) & ~plain; left != 0;) {
        const size_t i = bit_set_take(&left);
        add_salt(&search, i, match_any_key(table, keys[i]).salts);
    }
    while (search.salted != 0) {
        const size_t i = bit_set_take(&search.salted);
        char bytes[HASH_STORED_BYTES];
        store_hash(bytes, hashes[i]);
        const XXH128_hash_t hash = XXH3_128bits_withSeed(bytes, sizeof bytes, search.salts[i]);
        hashes[i] = (Hash){hash.low64, hash.high64};
    }
}
