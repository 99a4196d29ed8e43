// Makes the entries that forget a site. Those that spell it as the profile does cover all its
// pages. Those that spell it as the rules do cover their raw keys, and keep merged what the rules
// merge.
#include "uniqfilter/sites.h"

#include "base/random.h"
#include "uniqfilter/canon/domain_filter.h"
#include "uniqfilter/canon/text.h"
#include "uniqfilter/site_entry.h"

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

// Put after a prefix, so that no rule takes the prefix for a whole path, and then found in the key.
#define CONTINUATION "zqxj"
#define SUBDOMAIN "a."

typedef struct {
    Site site; // Its host is that of a subdomain while one is being named.
    const Canonicalizer *canonicalizer;
    bool with_rules; // Whether it is spelled as the rules do, or as the profile does.
    uint64_t request;
    Buffer entries;
    CanonScratch *scratch;
    Buffer url;
    Slice key; // The last that was spelled.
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

// The path as far as the continuation, or all of it if that is gone.
static Slice without_continuation(Slice path) {
    const char *found = memmem(path.data, path.size, CONTINUATION, strlen(CONTINUATION));
    return found ? text_between(path.data, found) : path;
}

// The parts of the key of a page: that of the site, with text before its host and after its prefix.
static Status spell(SiteNaming *naming, const char *subdomain, const char *suffix, KeyParts *parts,
                    Error *error) {
    const Site *site = &naming->site;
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
    naming->key = naming->with_rules || !result.profile_key.data ? result.key : result.profile_key;
    if (!key_split(naming->key, parts)) {
        return refuse("the site has no host in this filter's keys");
    }
    if (parts->host.size > SITE_MAX_HOST_BYTES ||
        without_continuation(key_path(parts->rest)).size > SITE_MAX_PREFIX_BYTES) {
        return refuse("a site's host may have %d bytes, and its path_prefix %d",
                      SITE_MAX_HOST_BYTES, SITE_MAX_PREFIX_BYTES);
    }
    if (!text_has(parts->host, '.') && parts->host.data[0] != '[' &&
        !slice_equals(parts->host, SLICE("localhost"))) {
        return refuse("the site is a bare top-level domain; name one such as example.org");
    }
    return STATUS_OK;
}

static void add_entry(SiteNaming *naming, Slice host, Slice path, unsigned match) {
    const uint64_t host_id = domain_id(host);
    // A counter for a salt would repeat after a Restore, and a cluster's snapshot may hold what was
    // marked under a later salt than its own.
    const SiteEntry entry = {.id = site_id(host_id, path, match),
                             .host_id = host_id,
                             .path_size = (uint16_t)path.size,
                             .matches_before_rules = !naming->with_rules,
                             .salt = random_u64(),
                             .request = naming->request};
    if (find_entry(buffer_slice(&naming->entries), entry.id).size == 0) {
        site_entry_encode(&naming->entries, &entry);
    }
}

static Status add_entries(SiteNaming *naming, Slice host, unsigned match, Error *error) {
    KeyParts parts;
    TRY(spell(naming, "", CONTINUATION, &parts, error));
    const Slice path = key_path(parts.rest);
    Slice prefix = without_continuation(path);
    // A rule may give the page a key that says nothing of its neighbours.
    if (naming->with_rules && prefix.size == path.size) {
        add_entry(naming, host, path, match | MATCH_WHOLE_PATH);
        return STATUS_OK;
    }
    char prefix_text[SITE_MAX_PREFIX_BYTES];
    prefix.size = slice_equals(prefix, SLICE("/")) ? 0 : prefix.size;
    prefix.data = memcpy(prefix_text, prefix.data, prefix.size);
    add_entry(naming, host, prefix, match);

    // A rule such as drop-trailing-slash takes the page at the prefix itself out from under it.
    TRY(spell(naming, "", "", &parts, error));
    if (!slice_starts_with(key_path(parts.rest), prefix)) {
        add_entry(naming, host, key_path(parts.rest), match | MATCH_WHOLE_PATH);
    }
    return STATUS_OK;
}

// Where keys have example.org for www.example.org, they still have a.www.example.org as it is. The
// site is then both of those, but not blog.example.org.
static Status add_host(SiteNaming *naming, Error *error) {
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

static Status add_host_unless_covered(SiteNaming *naming, const SiteTable *table, Error *error) {
    KeyParts parts;
    TRY(spell(naming, "", CONTINUATION, &parts, error));
    const bool covers_pages_below = site_table_covers(table, naming->key);
    TRY(spell(naming, "", "", &parts, error));
    return covers_pages_below && site_table_covers(table, naming->key) ? STATUS_OK
                                                                       : add_host(naming, error);
}

// For each of `hosts` whose keys the rules move out from under the entries so far. A NUL follows
// each. Returns false when out of memory.
static bool add_moved_hosts(SiteNaming *naming, Slice hosts) {
    SiteTable *table = site_table_create(buffer_slice(&naming->entries));
    bool has_memory = table != NULL;
    for (size_t at = 0; has_memory && at < hosts.size; at += strlen(hosts.data + at) + 1) {
        naming->site.host = hosts.data + at;
        // Keys that no entry can name are left to the profile's entries.
        has_memory =
            add_host_unless_covered(naming, table, &(Error){0}) != STATUS_RESOURCE_EXHAUSTED;
    }
    site_table_destroy(table);
    return has_memory;
}

// The rules' entries come last, so that site_table_salt_if_moved takes them for the more recent.
static Status make_entries(SiteNaming *naming, Error *error) {
    const Slice host = slice_of(naming->site.host);
    TRY(add_host(naming, error));
    naming->with_rules = true;
    Buffer subdomains = {0};
    canonicalizer_list_rule_hosts(naming->canonicalizer, host, &subdomains);
    const bool has_memory =
        !subdomains.failed && add_moved_hosts(naming, (Slice){host.data, host.size + 1}) &&
        add_moved_hosts(naming, buffer_slice(&subdomains)) && !naming->entries.failed;
    buffer_free(&subdomains);
    return has_memory ? STATUS_OK : error_no_memory(error);
}

Status site_make_entries(const Site *site, const Canonicalizer *canonicalizer, Slice list,
                         Buffer *entries, Error *error) {
    TRY(check_site(site, error));
    SiteNaming naming = {
        .site = *site,
        .canonicalizer = canonicalizer,
        .request = site->request_id.size > 0 ? hash_of(site->request_id, 0).low : 0,
        .scratch = canon_scratch_create(),
    };
    const Status status = naming.scratch ? make_entries(&naming, error) : error_no_memory(error);
    for (Decoder in = {.rest = buffer_slice(&naming.entries)};
         status == STATUS_OK && in.rest.size > 0;) {
        SiteEntry entry = site_entry_decode(&in);
        const SiteEntry old = site_entry_decode(&(Decoder){.rest = find_entry(list, entry.id)});
        // Otherwise the pages that only the old one matched would get their first hashes back.
        entry.matches_before_rules |= old.matches_before_rules;
        if (entry.request == 0 || entry.request != old.request) {
            site_entry_encode(entries, &entry);
        }
    }
    canon_scratch_destroy(naming.scratch);
    buffer_free(&naming.url);
    buffer_free(&naming.entries);
    return status == STATUS_OK && entries->failed ? error_no_memory(error) : status;
}
