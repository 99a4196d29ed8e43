// Resolves links against a base, and turns away those that no crawler fetches.
#include "uniqfilter/canon/link_resolver.h"

#include <stdlib.h>

#include "base/macros.h"
#include "uniqfilter/canon/canon.h"
#include "uniqfilter/canon/fast_path.h"
#include "uniqfilter/canon/text.h"
#include "uniqfilter/canon/url_join.h"

struct LinkResolver {
    Idna *idna;
    const Scanner *scanner;
    UrlParserMemory parser;
    UrlBase base; // Its text is in `base_text`.
    Buffer base_text;
    Buffer joined;
    Buffer parsed;
};

LinkResolver *link_resolver_create(void) {
    LinkResolver *resolver = calloc(1, sizeof *resolver);
    if (!resolver || !(resolver->idna = idna_create())) {
        free(resolver);
        return NULL;
    }
    resolver->scanner = scanner_at(scanner_count() - 1);
    return resolver;
}

void link_resolver_destroy(LinkResolver *resolver) {
    if (resolver) {
        idna_destroy(resolver->idna);
        buffer_free(&resolver->parser.input);
        buffer_free(&resolver->parser.host);
        buffer_free(&resolver->base_text);
        buffer_free(&resolver->joined);
        buffer_free(&resolver->parsed);
        free(resolver);
    }
}

static bool has_failed(const LinkResolver *resolver) {
    return resolver->parser.input.failed | resolver->parser.host.failed |
           resolver->base_text.failed | resolver->joined.failed | resolver->parsed.failed;
}

Status link_resolver_set_base(LinkResolver *resolver, Slice base, Error *error) {
    buffer_reset(&resolver->parser.input);
    buffer_reset(&resolver->parser.host);
    buffer_reset(&resolver->base_text);
    buffer_reset(&resolver->joined);
    buffer_reset(&resolver->parsed);
    Refusal refusal = NULL;
    if (base.size > CANON_MAX_URI_BYTES) {
        refusal = REFUSE_TOO_LONG;
    } else if (fast_path_is_serialized(resolver->scanner, base)) {
        text_append(&resolver->base_text, base);
    } else {
        refusal = url_parse(resolver->idna, base, &resolver->parser, &resolver->base_text);
    }
    if (has_failed(resolver)) {
        return error_no_memory(error);
    }
    if (!refusal) {
        resolver->base = url_base_of(buffer_slice(&resolver->base_text));
        refusal = resolver->base.is_opaque ? "it does not start like https://" : NULL;
    }
    return refusal ? error_set(error, STATUS_INVALID_ARGUMENT,
                               "base is not the absolute URL of a page: %s", refusal)
                   : STATUS_OK;
}

Status link_resolver_for(Slice base, LinkResolver **out, Error *error) {
    LinkResolver *resolver = link_resolver_create();
    const Status status =
        resolver ? link_resolver_set_base(resolver, base, error) : error_no_memory(error);
    if (status != STATUS_OK) {
        link_resolver_destroy(resolver);
        return status;
    }
    *out = resolver;
    return STATUS_OK;
}

static bool names_no_page(Slice url) {
    static const char *const SCHEMES[] = {"javascript:", "mailto:", "tel:", "data:"};
    for (size_t i = 0; i < COUNT_OF(SCHEMES); i++) {
        if (slice_starts_with(url, slice_of(SCHEMES[i]))) {
            return true;
        }
    }
    return false;
}

static Refusal resolve(LinkResolver *resolver, Slice link, Slice *url) {
    if (link.size > CANON_MAX_URI_BYTES) {
        return REFUSE_TOO_LONG;
    }
    // The commonest links, "https://..." and "/...", need no look at their parts.
    *url = link;
    resolver->joined.size = 0;
    if (link.size > 1 && link.data[0] == '/' && ascii_is_alphanumeric(link.data[1])) {
        const UrlBase *base = &resolver->base;
        text_append(&resolver->joined, text_between(base->scheme.data, base->parts.path.data));
        text_append(&resolver->joined, link);
        *url = text_since(&resolver->joined, 0);
    }
    if (fast_path_is_serialized(resolver->scanner, *url)) {
        return url->size > CANON_MAX_URI_BYTES ? REFUSE_TOO_LONG : NULL;
    }
    resolver->joined.size = 0;
    TRY_ACCEPT(url_join(&resolver->base, link, &resolver->parser, &resolver->joined));
    *url = text_since(&resolver->joined, 0);
    if (!fast_path_is_serialized(resolver->scanner, *url)) {
        resolver->parsed.size = 0;
        TRY_ACCEPT(url_parse(resolver->idna, *url, &resolver->parser, &resolver->parsed));
        *url = buffer_slice(&resolver->parsed);
        if (names_no_page(*url)) {
            return "a javascript:, mailto:, tel: or data: link, which no crawler fetches";
        }
    }
    return url->size > CANON_MAX_URI_BYTES ? REFUSE_TOO_LONG : NULL;
}

Status link_resolve(LinkResolver *resolver, Slice link, Slice *url, const char **reason) {
    *reason = resolve(resolver, link, url);
    if (has_failed(resolver)) {
        return STATUS_RESOURCE_EXHAUSTED;
    }
    return *reason ? STATUS_INVALID_ARGUMENT : STATUS_OK;
}
