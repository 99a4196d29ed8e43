// Forgotten sites. A filter holds only hashes, so it cannot find a site's entries. Instead each
// forgotten site has a random salt, and a key that is on the site gets another hash from it.
#pragma once

#include "engines/hash.h"
#include "uniqfilter/canon/canon.h"

enum {
    SITES_MAX_ENTRIES = 20000,
    SITE_MAX_HOST_BYTES = 253,
    SITE_MAX_PREFIX_BYTES = 1024,
    SITE_ENTRY_BYTES = 36, // A list of sites is its stored form, which docs/storage.md gives.
};

static inline size_t sites_count(Slice list) {
    return list.size / SITE_ENTRY_BYTES;
}

// As the wire contract's Site.
typedef struct {
    const char *host;
    const char *path_prefix;
    Slice request_id;
} Site;

// Appends the entries that forget `site`, spelled as `canonicalizer` spells it in keys. Appends
// nothing if `list` already has them from the same request.
Status site_make_entries(const Site *site, const Canonicalizer *canonicalizer, Slice list,
                         Buffer *entries, Error *error);

// Appends `list` without any entries for the same sites as `entries`, and then those. So a list is
// in the order in which its sites were last forgotten.
void sites_merge(Slice list, Slice entries, Buffer *out);

// A list made ready for look-ups. Immutable, so threads can share one.
typedef struct SiteTable SiteTable;

// Returns NULL when out of memory.
SiteTable *site_table_create(Slice list);
void site_table_destroy(SiteTable *table);

bool site_table_covers(const SiteTable *table, Slice key);

// The salt for a page that the rules have moved out of a forgotten site, as from /shop/1 to /item/1
// once /shop/ has been forgotten. It is 0 unless `profile_key` is on a site that was forgotten
// later than any that `key` is on. So the latest site of a page always salts its hash, here or in
// site_table_rehash, and pages that share a key otherwise share a hash.
uint64_t site_table_salt_if_moved(const SiteTable *table, Slice profile_key, Slice key);

// `hashes` are those of up to BIT_SET_SIZE keys. Changes those whose key is on a forgotten site.
void site_table_rehash(const SiteTable *table, const Slice *keys, size_t count, Hash *hashes);
