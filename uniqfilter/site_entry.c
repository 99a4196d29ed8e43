// A key's host and path, and the entries of forgotten sites.
#include "uniqfilter/site_entry.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/macros.h"
#include "uniqfilter/canon/text.h"

static bool is_in_scheme(char c) {
    return ascii_is_alphanumeric(c) || c == '+' || c == '-' || c == '.';
}

static bool is_in_authority(char c) {
    return c != '/' && c != '?' && c != '#';
}

static bool is_in_path(char c) {
    return c != '?' && c != '#';
}

bool key_split(Slice key, KeyParts *parts) {
    Slice rest = text_from(key, text_span(key, is_in_scheme));
    if (rest.size == key.size || !text_take(&rest, SLICE("://"))) {
        return false;
    }
    Slice host = text_first(rest, text_span(rest, is_in_authority));
    parts->rest = text_from(rest, host.size);
    host = text_from(host, text_after_last(host, '@'));
    const size_t after_colon = text_after_last(host, ':');
    if (after_colon > text_after_last(host, ']')) {
        host.size = after_colon - 1;
    }
    while (text_ends_with(host, SLICE("."))) {
        host.size--;
    }
    // No site is longer, so the labels before these cannot matter.
    host = text_from(host, host.size - MIN(host.size, sizeof parts->lowered));
    for (size_t i = 0; i < host.size; i++) {
        parts->lowered[i] = ascii_lower(host.data[i]);
    }
    parts->host = (Slice){parts->lowered, host.size};
    return host.size > 0;
}

Slice key_path(Slice rest) {
    const size_t size = text_span(rest, is_in_path);
    return size > 0 ? text_first(rest, size) : SLICE("/");
}

uint64_t site_id(uint64_t host, Slice path, unsigned match) {
    return path.size == 0 && match == 0 ? host
                                        : XXH3_64bits_withSeed(path.data, path.size, host + match);
}

enum { BEFORE_RULES_BIT = 1 << 16 }; // Stored with the path's size.

void site_entry_encode(Buffer *out, const SiteEntry *entry) {
    encode_u64(out, entry->id);
    encode_u64(out, entry->host_id);
    encode_u32(out, entry->path_size | (entry->matches_before_rules ? BEFORE_RULES_BIT : 0));
    encode_u64(out, entry->salt);
    encode_u64(out, entry->request);
}

SiteEntry site_entry_decode(Decoder *in) {
    SiteEntry entry = {.id = decode_u64(in)};
    entry.host_id = decode_u64(in);
    const uint32_t size_and_bit = decode_u32(in);
    entry.path_size = (uint16_t)size_and_bit;
    entry.matches_before_rules = size_and_bit & BEFORE_RULES_BIT;
    entry.salt = decode_u64(in);
    entry.request = decode_u64(in);
    return entry;
}
