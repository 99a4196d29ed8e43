// Resolves the inputs of a batch against their bases.
#include "uniqfilter/links.h"

#include "base/units.h"

void links_free(Links *links) {
    link_resolver_destroy(links->resolver);
    arena_free(&links->arena);
}

static Status check_pages(const Batch *batch, Error *error) {
    if (batch->are_keys) {
        return error_set(error, STATUS_INVALID_ARGUMENT,
                         "base is for uris; keys are used byte for byte");
    }
    if (batch->page_count == 0) {
        return STATUS_OK;
    }
    if (batch->base.size > 0) {
        return error_set(error, STATUS_INVALID_ARGUMENT, "give either base or pages, not both");
    }
    size_t total = 0;
    for (size_t i = 0; i < batch->page_count; i++) {
        total += batch->pages[i].count;
    }
    return total == batch->count
               ? STATUS_OK
               : error_set(error, STATUS_INVALID_ARGUMENT,
                           "the pages' counts add up to %zu, and the batch has %zu uris", total,
                           batch->count);
}

static Status begin(Links *links, size_t count, Error *error) {
    arena_reset(&links->arena);
    links->urls = arena_allocate(&links->arena, count * sizeof *links->urls);
    links->reasons = arena_allocate(&links->arena, count * sizeof *links->reasons);
    links->count = 0;
    links->total_bytes = 0;
    if (!links->resolver) {
        links->resolver = link_resolver_create();
    }
    return links->urls && links->reasons && links->resolver ? STATUS_OK : error_no_memory(error);
}

static Status resolve_link(Links *links, Slice link, Error *error) {
    const size_t i = links->count++;
    Slice url;
    const Status status = link_resolve(links->resolver, link, &url, &links->reasons[i]);
    url = status == STATUS_OK ? url : SLICE("");
    links->urls[i] = (Slice){arena_copy(&links->arena, url), url.size};
    if (!links->urls[i].data || status == STATUS_RESOURCE_EXHAUSTED) {
        return error_no_memory(error);
    }
    links->total_bytes += url.size;
    if (links->total_bytes > BATCH_MAX_RESOLVED_BYTES) {
        return error_set(error, STATUS_INVALID_ARGUMENT,
                         "with the base, the batch's URLs pass the limit of %s; split it",
                         format_bytes(BATCH_MAX_RESOLVED_BYTES).text);
    }
    return STATUS_OK;
}

// Takes the next of the batch's inputs.
static Status resolve_page(Links *links, BatchPage page, const Slice *inputs, Error *error) {
    const size_t end = links->count + page.count;
    if (page.base.size == 0) {
        for (; links->count < end; links->count++) {
            links->urls[links->count] = inputs[links->count];
            links->reasons[links->count] = NULL;
        }
        return STATUS_OK;
    }
    TRY(link_resolver_set_base(links->resolver, page.base, error));
    while (links->count < end) {
        TRY(resolve_link(links, inputs[links->count], error));
    }
    return STATUS_OK;
}

Status links_resolve(Links *links, const Batch *batch, Batch *absolute, Error *error) {
    TRY(check_pages(batch, error));
    TRY(begin(links, batch->count, error));
    if (batch->page_count == 0) {
        TRY(resolve_page(links, (BatchPage){batch->base, batch->count}, batch->inputs, error));
    }
    for (size_t i = 0; i < batch->page_count; i++) {
        TRY(resolve_page(links, batch->pages[i], batch->inputs, error));
    }
    *absolute = *batch;
    absolute->inputs = links->urls;
    absolute->base = (Slice){0};
    absolute->page_count = 0;
    return STATUS_OK;
}

void links_explain(const Links *links, Rejection *rejections, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const char *reason = links->reasons[rejections[i].index];
        rejections[i].reason = reason ? reason : rejections[i].reason;
    }
}

const Slice *links_to_fetch(Links *links, const Batch *batch, const uint8_t *verdicts) {
    for (size_t i = 0; i < batch->count; i++) {
        const bool had_no_base = links->urls[i].data == batch->inputs[i].data; // Or it is a copy.
        if (verdicts[i] == VERDICT_SEEN || verdicts[i] == VERDICT_INVALID || had_no_base) {
            links->urls[i].size = 0;
        }
    }
    return links->urls;
}
