// Naming a site as keys spell it, and finding the forgotten sites that a key is on.
#include "uniqfilter/sites.h"

#include <stdlib.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/macros.h"
#include "base/random.h"
#include "uniqfilter/canon/domain_filter.h"
#include "uniqfilter/canon/text.h"

// ---- A key's host and path

typedef struct {
    Slice host; // Without final dots, and in lower case.
    Slice rest; // From the path on.
    char lowered[SITE_MAX_HOST_BYTES + 1];
} KeyParts;

static bool is_in_scheme(char c) {
    return ascii_is_alphanumeric(c) || c == '+' || c == '-' || c == '.';
}

static bool is_in_authority(char c) {
    return c != '/' && c != '?' && c != '#';
}

static bool is_in_path(char c) {
    return c != '?' && c != '#';
}

// A raw key may be any bytes. Returns false unless it has the form of a URL with a host.
static bool split_key(Slice key, KeyParts *parts) {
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

static Slice path_of(Slice rest) {
    const size_t size = text_span(rest, is_in_path);
    return size > 0 ? text_first(rest, size) : SLICE("/");
}

// ---- Entries

typedef struct {
    uint64_t id; // See site_id.
    uint64_t host_id;
    uint32_t path_size;
    uint64_t salt;
    uint64_t request; // A hash of the request id that made it, or 0.
} SiteEntry;

// An entry with neither matches a host, its subdomains, and the paths that start with its own.
enum { MATCH_WHOLE_PATH = 1, MATCH_HOST_ALONE = 2 };

static uint64_t site_id(uint64_t host, Slice path, unsigned match) {
    return path.size == 0 && match == 0 ? host
                                        : XXH3_64bits_withSeed(path.data, path.size, host + match);
}

static SiteEntry entry_decode(Decoder *in) {
    SiteEntry entry = {.id = decode_u64(in)};
    entry.host_id = decode_u64(in);
    entry.path_size = decode_u32(in);
    entry.salt = decode_u64(in);
    entry.request = decode_u64(in);
    return entry;
}

// Returns an empty slice if there is none.
static Slice find_entry(Slice list, uint64_t id) {
    for (size_t at = 0; at < list.size; at += SITE_ENTRY_BYTES) {
        if (load_u64(list.data + at) == id) {
            return (Slice){list.data + at, SITE_ENTRY_BYTES};
        }
    }
    return (Slice){0};
}

void sites_merge(Slice list, Slice entries, Buffer *out) {
    for (size_t at = 0; at < list.size; at += SITE_ENTRY_BYTES) {
        if (find_entry(entries, load_u64(list.data + at)).size == 0) {
            buffer_append(out, list.data + at, SITE_ENTRY_BYTES);
        }
    }
    buffer_append(out, entries.data, entries.size);
}

// ---- Naming a site

#define refuse(...) error_set(error, STATUS_INVALID_ARGUMENT, __VA_ARGS__)

// Put after a prefix, so that no rule takes the prefix for a whole path.
#define CONTINUATION "z"
#define SUBDOMAIN "a."

typedef struct {
    const Site *site;
    const Canonicalizer *canonicalizer;
    Slice list;
    Buffer *entries;
    CanonScratch *scratch;
    Buffer url;
} SiteNaming;

static Status check_site(const Site *site, Error *error) {
    const char *host = site->host;
    const char *after_address = host[0] == '[' && strchr(host, ']') ? strchr(host, ']') : host;
    if (host[0] == '\0') {
        return refuse("the site's host is empty");
    }
    if (strpbrk(host, "/\\?#@ \t\r\n") || strchr(after_address, ':')) {
        return refuse("the site's host must be a name alone, such as example.org. It is forgotten "
                      "on every scheme and port");
    }
    if (strchr(host, '*') || host[0] == '.' || strstr(host, "..")) {
        return refuse("the site's host must be a name such as example.org, with no * and no empty "
                      "label. Its subdomains are always included");
    }
    if ((site->path_prefix[0] != '\0' && site->path_prefix[0] != '/') ||
        strpbrk(site->path_prefix, "?#")) {
        return refuse("path_prefix must start with / and have no ? or #: only paths are matched");
    }
    return STATUS_OK;
}

// The parts of the key of a page: that of the site, with text before its host and after its prefix.
static Status spell(SiteNaming *naming, const char *subdomain, const char *suffix, KeyParts *parts,
                    Error *error) {
    const Site *site = naming->site;
    buffer_reset(&naming->url);
    buffer_format(&naming->url, "http://%s%s%s%s", subdomain, site->host,
                  site->path_prefix[0] != '\0' ? site->path_prefix : "/", suffix);
    CanonResult result;
    const Status status = naming->url.failed
                              ? STATUS_RESOURCE_EXHAUSTED
                              : canonicalize_uri(naming->canonicalizer, naming->scratch,
                                                 buffer_slice(&naming->url), &result);
    if (status == STATUS_INVALID_ARGUMENT) {
        return refuse("the site is not valid: %s", result.reason);
    }
    TRY(status == STATUS_OK ? status : error_no_memory(error));
    if (!split_key(result.key, parts)) {
        return refuse("the site has no host in this filter's keys");
    }
    if (parts->host.size > SITE_MAX_HOST_BYTES ||
        path_of(parts->rest).size > SITE_MAX_PREFIX_BYTES) {
        return refuse("a site's host may have %d bytes, and its path_prefix %d",
                      SITE_MAX_HOST_BYTES, SITE_MAX_PREFIX_BYTES);
    }
    if (!text_has(parts->host, '.') && parts->host.data[0] != '[' &&
        !slice_equals(parts->host, SLICE("localhost"))) {
        return refuse("the site is a bare top-level domain; name one such as example.org");
    }
    return STATUS_OK;
}

static void add_entry(const SiteNaming *naming, Slice host, Slice path, unsigned match) {
    const Slice request_id = naming->site->request_id;
    const uint64_t request = request_id.size > 0 ? hash_of(request_id, 0).low : 0;
    const uint64_t id = site_id(domain_id(host), path, match);
    if (request != 0 &&
        entry_decode(&(Decoder){.rest = find_entry(naming->list, id)}).request == request) {
        return;
    }
    // A counter would repeat after a Restore, and a cluster's snapshot may hold what was marked
    // under a later salt than its own.
    const uint64_t salt = random_u64();
    encode_u64(naming->entries, id);
    encode_u64(naming->entries, domain_id(host));
    encode_u32(naming->entries, (uint32_t)path.size);
    encode_u64(naming->entries, salt);
    encode_u64(naming->entries, request);
}

static Status add_entries(SiteNaming *naming, Slice host, unsigned match, Error *error) {
    KeyParts parts;
    TRY(spell(naming, "", CONTINUATION, &parts, error));
    char prefix_text[SITE_MAX_PREFIX_BYTES];
    Slice prefix = path_of(parts.rest);
    prefix.size -= text_ends_with(prefix, SLICE(CONTINUATION));
    prefix.size = strlen(naming->site->path_prefix) > 1 ? prefix.size : 0;
    prefix.data = memcpy(prefix_text, prefix.data, prefix.size);
    add_entry(naming, host, prefix, match);

    // A rule such as drop-trailing-slash takes the page at the prefix itself out from under it.
    TRY(spell(naming, "", "", &parts, error));
    if (!slice_starts_with(path_of(parts.rest), prefix)) {
        add_entry(naming, host, path_of(parts.rest), match | MATCH_WHOLE_PATH);
    }
    return naming->entries->failed ? error_no_memory(error) : STATUS_OK;
}

// Where keys have example.org for www.example.org, they still have a.www.example.org as it is. The
// site is then both of those, but not blog.example.org.
static Status make_entries(SiteNaming *naming, Error *error) {
    KeyParts own;
    KeyParts below;
    TRY(spell(naming, "", CONTINUATION, &own, error));
    if (spell(naming, SUBDOMAIN, CONTINUATION, &below, error) != STATUS_OK ||
        !text_take(&below.host, SLICE(SUBDOMAIN)) || slice_equals(below.host, own.host)) {
        return add_entries(naming, own.host, 0, error);
    }
    TRY(add_entries(naming, own.host, MATCH_HOST_ALONE, error));
    return add_entries(naming, below.host, 0, error);
}

Status site_make_entries(const Site *site, const Canonicalizer *canonicalizer, Slice list,
                         Buffer *entries, Error *error) {
    TRY(check_site(site, error));
    SiteNaming naming = {site, canonicalizer, list, entries, .scratch = canon_scratch_create()};
    const Status status = naming.scratch ? make_entries(&naming, error) : error_no_memory(error);
    canon_scratch_destroy(naming.scratch);
    buffer_free(&naming.url);
    return status;
}

// ---- Look-ups

typedef struct {
    uint64_t id;
    uint64_t salt;
    // For a host's id: bit n is set if the host has an entry with another id, and a path of n bytes
    // modulo 64.
    uint64_t path_sizes;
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
    while (slot_count < 3 * (list.size / SITE_ENTRY_BYTES)) {
        slot_count *= 2;
    }
    SiteTable *table = calloc(1, sizeof *table + slot_count * sizeof(Slot));
    if (!table || !(table->hosts = domain_filter_create(list.size / SITE_ENTRY_BYTES))) {
        free(table);
        return NULL;
    }
    table->mask = slot_count - 1;
    table->scanner = scanner_at(scanner_count() - 1);
    const uint64_t localhost = domain_id(SLICE("localhost"));
    for (Decoder in = {.rest = list}; in.rest.size >= SITE_ENTRY_BYTES;) {
        const SiteEntry entry = entry_decode(&in);
        domain_filter_add(table->hosts, entry.host_id, entry.host_id == localhost);
        claim(table, entry.id)->salt = entry.salt;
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

// The sum of the salts of a host's entries that match the key, other than that for all of the host.
static uint64_t narrower_salts(const SiteTable *table, const Slot *host, bool is_whole_host,
                               Slice path) {
    const size_t most = MIN(path.size, SITE_MAX_PREFIX_BYTES);
    uint64_t sum = 0;
    for (uint64_t left = host->path_sizes; left != 0; left &= left - 1) {
        for (size_t size = (size_t)__builtin_ctzll(left); size <= most; size += 64) {
            const unsigned allowed =
                (size == path.size ? MATCH_WHOLE_PATH : 0) | (is_whole_host ? MATCH_HOST_ALONE : 0);
            for (unsigned match = size == 0; match <= allowed; match++) {
                if ((match & ~allowed) == 0) {
                    sum += find(table, site_id(host->id, text_first(path, size), match))->salt;
                }
            }
        }
    }
    return sum;
}

// `rest` is the key from its path on.
static inline uint64_t salts_on(const SiteTable *table, uint64_t id, bool is_whole_host,
                                Slice rest) {
    const Slot *host = find(table, id);
    return host->path_sizes == 0
               ? host->salt
               : host->salt + narrower_salts(table, host, is_whole_host, path_of(rest));
}

static uint64_t salts_of_any_key(const SiteTable *table, Slice key) {
    KeyParts parts;
    if (!split_key(key, &parts)) {
        return 0;
    }
    uint64_t sum = 0;
    for (size_t at = 0; at < parts.host.size;) {
        const Slice domain = text_from(parts.host, at);
        const uint64_t id = domain_id(domain);
        if (domain_filter_may_have(table->hosts, id)) {
            sum += salts_on(table, id, at == 0, parts.rest);
        }
        at += text_find(domain, '.') + 1;
    }
    return sum;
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
        const size_t i = bit_set_take(&left);
        const Slice rest = text_between(text_end(domains->names[i]), text_end(search->keys[i]));
        add_salt(search, i,
                 salts_on(search->table, domains->ids[i], domains->are_whole_hosts, rest));
    }
}

void site_table_rehash(const SiteTable *table, const Slice *keys, size_t count, Hash *hashes) {
    SaltSearch search = {.table = table, .keys = keys};
    PlainHost hosts[BIT_SET_SIZE];
    const BitSet plain = table->scanner->find_hosts(keys, count, hosts);
    domain_filter_search(table->hosts, keys, hosts, plain, add_salts, &search);
    for (BitSet left = bit_set_below(count) & ~plain; left != 0;) {
        const size_t i = bit_set_take(&left);
        add_salt(&search, i, salts_of_any_key(table, keys[i]));
    }
    while (search.salted != 0) {
        const size_t i = bit_set_take(&search.salted);
        char bytes[HASH_STORED_BYTES];
        store_hash(bytes, hashes[i]);
        const XXH128_hash_t hash = XXH3_128bits_withSeed(bytes, sizeof bytes, search.salts[i]);
        hashes[i] = (Hash){hash.low64, hash.high64};
    }
}
