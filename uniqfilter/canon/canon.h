// Canonicalization: from a URI as a crawler found it to the key that filters compare.
#pragma once

#include <stdint.h>

#include "base/bit_set.h"
#include "base/buffer.h"
#include "base/status.h"
#include "uniqfilter/canon/scan.h"

enum { CANON_MAX_URI_BYTES = 64 * 1024 };

// Limits on strip_params: how many rules, and how long a rule's name or host.
enum {
    CANON_MAX_STRIP_RULES = 1024,
    CANON_MAX_STRIP_TEXT_BYTES = 255,
};

// Limits on rules: how many, how long a pattern or a replacement, and how much text in all.
enum {
    CANON_MAX_RULES = 10000,
    CANON_MAX_PATTERN_BYTES = 1024,
    CANON_MAX_RULES_BYTES = 1024 * 1024,
};

// The values are those of the wire contract and of stored files.
typedef enum {
    PROFILE_UNSPECIFIED = 0,
    PROFILE_STANDARD = 1,
    PROFILE_AGGRESSIVE = 2,
    PROFILE_HERITRIX = 3,
    PROFILE_NONE = 4,
} Profile;

typedef struct {
    const char *name; // A whole parameter name, or a prefix followed by "*".
    const char *host; // Only on this host and its subdomains; "" means everywhere.
} StripRule;

// A change to the key after the profile's steps. It has a name or a pattern. No field is NULL.
typedef struct {
    const char *name;        // Of a built-in rule, such as "ignore-scheme".
    const char *pattern;     // PCRE2. Each match in the key is replaced.
    const char *replacement; // $1 is the pattern's first group.
    const char *host;        // Only on this host and its subdomains; "" means everywhere.
} Rule;

// All that decides a URI's key. A zeroed one asks for the newest standard profile.
typedef struct {
    Profile profile;
    uint32_t version;
    bool keep_fragment;
    bool sort_query;
    const StripRule *strip_params; // Borrowed.
    size_t strip_param_count;
    const Rule *rules; // Borrowed. They run in this order.
    size_t rule_count;
} CanonRules;

// "standard" and so on; NULL if there is no such profile.
const char *profile_name(Profile profile);

// Fills in the profile and its version, and refuses rules that this build cannot honour with
// INVALID_ARGUMENT naming the field.
Status canon_rules_resolve(CanonRules *rules, Error *error);

// Rules made ready to run. Immutable, so threads can share one.
typedef struct Canonicalizer Canonicalizer;

// Resolves `rules` and keeps no pointer into them.
Status canonicalizer_create(const CanonRules *rules, Canonicalizer **out, Error *error);
void canonicalizer_destroy(Canonicalizer *canonicalizer);

// Appends each subdomain of `domain`, which is as an operator typed it, that has rules of its own.
// A NUL follows each.
void canonicalizer_list_rule_hosts(const Canonicalizer *canonicalizer, Slice domain, Buffer *hosts);

// One thread's working memory, reused from URI to URI. Returns NULL when out of memory.
typedef struct CanonScratch CanonScratch;
CanonScratch *canon_scratch_create(void);
void canon_scratch_destroy(CanonScratch *scratch);

typedef struct {
    // Points into the URI or the scratch, and is valid until the scratch is next used.
    Slice key;
    // If the rules changed the key, what it was before them. Otherwise it has no data.
    Slice profile_key;
    // Why the URI is INVALID_ARGUMENT: a static ASCII string that never quotes the URI.
    const char *reason;
    // A pattern was past one of its limits, and so was skipped for this URI.
    bool hit_limit;
    // The rules made this key, and would change it again. So the URL that is spelled like the key
    // has another key, and is another page.
    bool is_unsettled;
} CanonResult;

// Returns OK, INVALID_ARGUMENT for an unusable URI, or RESOURCE_EXHAUSTED when out of memory.
// Reads no byte outside `uri`.
Status canonicalize_uri(const Canonicalizer *canonicalizer, CanonScratch *scratch, Slice uri,
                        CanonResult *result);

typedef struct {
    BitSet plain; // The profile leaves these URIs as they are, though the rules may not.
    PlainHost hosts[BIT_SET_SIZE]; // Of those.
} Precheck;

// A quick pre-check of up to BIT_SET_SIZE URIs. Gives most of those that canonicalize_uri would
// give back unchanged, and no others.
BitSet canonicalize_precheck(const Canonicalizer *canonicalizer, const Slice *uris, size_t count,
                             Precheck *precheck);

// The same result as canonicalize_uri, for a plain URI that the pre-check did not give. So the
// canonicalizer has rules.
Status canonicalize_plain(const Canonicalizer *canonicalizer, CanonScratch *scratch, Slice uri,
                          const PlainHost *host, CanonResult *result);

// Told of each step or rule that changed a URI: its name, and the text that it left. For a pattern
// that was past a limit, `text` has no data.
typedef void CanonObserver(void *context, const char *step, Slice text);

// The same result as canonicalize_uri, step by step.
Status canonicalize_explained(const Canonicalizer *canonicalizer, CanonScratch *scratch, Slice uri,
                              CanonObserver *observer, void *context, CanonResult *result);
