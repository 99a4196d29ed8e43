// A Bloom filter of domains, with two bits for each. It tells from the cache that a key is on none
// of them, which is true of most keys.
#pragma once

#include "uniqfilter/canon/scan.h"

// XXH3-64 of a domain that is in lower case and has no final dot. Forgotten sites store it.
uint64_t domain_id(Slice domain);

// Threads can share one once it has been filled.
typedef struct DomainFilter DomainFilter;

// Sized for `count` domains. Returns NULL when out of memory; free() frees it.
DomainFilter *domain_filter_create(size_t count);

// A top-level domain has one label.
void domain_filter_add(DomainFilter *filter, uint64_t id, bool is_top_level);
bool domain_filter_may_have(const DomainFilter *filter, uint64_t id);

// For each of some keys, its host or one of the domains above that.
typedef struct {
    BitSet keys; // The other entries mean nothing.
    bool are_whole_hosts;
    Slice names[BIT_SET_SIZE]; // Each lies in its key, and is followed there by the path.
    uint64_t ids[BIT_SET_SIZE];
} KeyDomains;

typedef void DomainVisitor(void *context, const KeyDomains *domains);

// Shows `visit` each domain that the filter may have, of the keys that are `chosen`. Their `hosts`
// are from a Scanner.
void domain_filter_search(const DomainFilter *filter, const Slice *keys, const PlainHost *hosts,
                          BitSet chosen, DomainVisitor *visit, void *context);
