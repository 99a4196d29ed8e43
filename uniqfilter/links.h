// A batch that has a base or pages, turned into one of absolute URLs before any filter sees it.
#pragma once

#include "base/arena.h"
#include "uniqfilter/batch.h"
#include "uniqfilter/canon/link_resolver.h"

// Starts zeroed, and is reused from batch to batch.
typedef struct {
    LinkResolver *resolver;
    Arena arena;          // Holds the arrays and the URLs.
    Slice *urls;          // One for each input; empty, which every filter rejects, if it has none.
    const char **reasons; // For those that are empty.
    size_t count;         // Of the inputs so far.
    size_t total_bytes;   // Of the URLs that were resolved.
} Links;

void links_free(Links *links);

static inline bool batch_has_links(const Batch *batch) {
    return batch->base.size > 0 || batch->page_count > 0;
}

// Gives the same batch with the URLs for its inputs. A bad base or page is INVALID_ARGUMENT.
Status links_resolve(Links *links, const Batch *batch, Batch *absolute, Error *error);

// Puts the true reason in the rejection of each link that had no URL.
void links_explain(const Links *links, Rejection *rejections, size_t count);

// The URLs that are to be fetched: empty for inputs that are SEEN or INVALID, or had no base.
const Slice *links_to_fetch(Links *links, const Batch *batch, const uint8_t *verdicts);
