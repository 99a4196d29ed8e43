// Tests the domains of many keys at a time, with few branches.
#include "uniqfilter/canon/domain_filter.h"

#include <stdlib.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

enum { BITS_PER_DOMAIN = 16, FEWEST_BITS = 1 << 14 };

struct DomainFilter {
    bool has_top_level;
    uint64_t word_mask;
    uint64_t words[];
};

uint64_t domain_id(Slice domain) {
    return XXH3_64bits(domain.data, domain.size);
}

DomainFilter *domain_filter_create(size_t count) {
    size_t bits = FEWEST_BITS;
    while (bits < count * BITS_PER_DOMAIN) {
        bits *= 2;
    }
    DomainFilter *filter = calloc(1, sizeof *filter + bits / 8);
    if (filter) {
        filter->word_mask = bits / 64 - 1;
    }
    return filter;
}

static size_t word_of(const DomainFilter *filter, uint64_t id) {
    return id >> 12 & filter->word_mask;
}

static uint64_t bits_of(uint64_t id) {
    return UINT64_C(1) << id % 64 | UINT64_C(1) << id / 64 % 64;
}

void domain_filter_add(DomainFilter *filter, uint64_t id, bool is_top_level) {
    filter->has_top_level |= is_top_level;
    filter->words[word_of(filter, id)] |= bits_of(id);
}

bool domain_filter_may_have(const DomainFilter *filter, uint64_t id) {
    return (bits_of(id) & ~filter->words[word_of(filter, id)]) == 0;
}

// Hashes the names of those keys, and gives the keys whose names the filter may have.
__attribute__((flatten)) static BitSet test_names(const DomainFilter *filter, BitSet keys,
                                                  KeyDomains *domains) {
    BitSet found = 0;
    while (keys != 0) {
        const size_t i = bit_set_take(&keys);
        domains->ids[i] = domain_id(domains->names[i]);
        found |= bit_set_if(domain_filter_may_have(filter, domains->ids[i]), i);
    }
    return found;
}

// Each round drops a label from every host.
void domain_filter_search(const DomainFilter *filter, const Slice *keys, const PlainHost *hosts,
                          BitSet chosen, DomainVisitor *visit, void *context) {
    const bool has_top_level = filter->has_top_level;
    BitSet labels[BIT_SET_SIZE]; // Those that are left.
    KeyDomains domains;
    for (domains.are_whole_hosts = true; chosen != 0; domains.are_whole_hosts = false) {
        BitSet over_8 = 0;
        BitSet over_16 = 0;
        BitSet unfinished = 0;
        for (BitSet left = chosen; left != 0;) {
            const size_t i = bit_set_take(&left);
            BitSet rest = domains.are_whole_hosts ? hosts[i].labels : labels[i];
            const size_t start = bit_set_take(&rest);
            const size_t size = hosts[i].end - start;
            labels[i] = rest;
            domains.names[i] = (Slice){keys[i].data + start, size};
            over_8 |= bit_set_if(size > 8, i);
            over_16 |= bit_set_if(size > 16, i);
            unfinished |= bit_set_if((has_top_level ? rest : rest & (rest - 1)) != 0, i);
        }
        // XXH3 branches at these lengths, and mispredicting that costs more than the hash.
        domains.keys = test_names(filter, chosen & ~over_8, &domains) |
                       test_names(filter, over_8 & ~over_16, &domains) |
                       test_names(filter, over_16, &domains);
        visit(context, &domains);
        chosen = unfinished;
    }
}
