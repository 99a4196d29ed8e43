// What making a forgotten site's entries and matching keys against them must agree on.
#pragma once

#include "uniqfilter/sites.h"

typedef struct {
    Slice host; // Without final dots, and in lower case.
    Slice rest; // From the path on.
    char lowered[SITE_MAX_HOST_BYTES + 1];
} KeyParts;

// A raw key may be any bytes. Returns false unless it has the form of a URL with a host.
bool key_split(Slice key, KeyParts *parts);

// The path at the start of a key's `rest`, or "/".
Slice key_path(Slice rest);

typedef struct {
    uint64_t id; // See site_id.
    uint64_t host_id;
    uint16_t path_size;
    bool matches_before_rules; // It is compared with a page's profile_key too.
    uint64_t salt;
    uint64_t request; // A hash of the request id that made it, or 0.
} SiteEntry;

// An entry with neither matches a host, its subdomains, and the paths that start with its own.
enum { MATCH_WHOLE_PATH = 1, MATCH_HOST_ALONE = 2 };

uint64_t site_id(uint64_t host, Slice path, unsigned match);

void site_entry_encode(Buffer *out, const SiteEntry *entry);
SiteEntry site_entry_decode(Decoder *in);
