// From the links of a page, as its HTML has them, to the absolute URLs that a browser would fetch.
#pragma once

#include "base/buffer.h"
#include "base/status.h"

// Is reused from page to page, by one thread. Returns NULL when out of memory.
typedef struct LinkResolver LinkResolver;
LinkResolver *link_resolver_create(void);
void link_resolver_destroy(LinkResolver *resolver);

// Copies the page's URL. INVALID_ARGUMENT if no link could be resolved against it.
Status link_resolver_set_base(LinkResolver *resolver, Slice base, Error *error);

// Creates a resolver and sets its base.
Status link_resolver_for(Slice base, LinkResolver **out, Error *error);

// Gives the URL, which may be `link` itself, and is valid until the resolver is next used. Returns
// INVALID_ARGUMENT, with a static reason, for a link that is broken or that no crawler fetches, and
// RESOURCE_EXHAUSTED when out of memory.
Status link_resolve(LinkResolver *resolver, Slice link, Slice *url, const char **reason);
