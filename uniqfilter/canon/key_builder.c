// The text of a key while the steps change it.
#include "uniqfilter/canon/key_builder.h"

#include "uniqfilter/canon/text.h"

void key_builder_free(KeyBuilder *builder) {
    buffer_free(&builder->current);
    buffer_free(&builder->next);
    buffer_free(&builder->piece);
    buffer_free(&builder->scratch);
    buffer_free(&builder->parser.input);
    buffer_free(&builder->parser.host);
}

static void split_after_host(KeyBuilder *builder) {
    UrlParts *parts = &builder->parts;
    Slice path = text_from(builder->text, builder->host_end);
    parts->fragment = text_cut(&path, '#');
    parts->query = text_cut(&path, '?');
    parts->path = path;
    parts->host = text_from(text_first(builder->text, builder->host_end), builder->host_start);
    parts->userinfo = text_first(parts->host, 0);
    parts->has_authority = true;
}

const UrlParts *key_builder_url(KeyBuilder *builder) {
    if (!builder->parts_known && builder->host_end > 0) {
        split_after_host(builder);
    } else if (!builder->parts_known) {
        builder->parts = url_split(builder->text);
    }
    builder->parts_known = true;
    return &builder->parts;
}

Slice key_builder_folder_path(KeyBuilder *builder) {
    const UrlParts *url = key_builder_url(builder);
    return url->has_authority ? url->path : text_first(url->path, 0);
}

Buffer *key_builder_rewrite(KeyBuilder *builder) {
    builder->next.size = 0;
    return &builder->next;
}

void key_builder_commit(KeyBuilder *builder) {
    if (!key_builder_failed(builder)) {
        const Buffer written = builder->next;
        builder->next = builder->current;
        builder->current = written;
        key_builder_set(builder, buffer_slice(&written));
    }
}

Slice key_builder_keep(KeyBuilder *builder, Buffer *keeper) {
    const Buffer kept = builder->current;
    builder->current = *keeper;
    *keeper = kept;
    return builder->text;
}

Buffer *key_builder_new_piece(KeyBuilder *builder) {
    builder->piece.size = 0;
    return &builder->piece;
}

void key_builder_replace(KeyBuilder *builder, Slice part, Slice replacement) {
    if (slice_equals(part, replacement)) {
        return;
    }
    const size_t host_end = builder->host_end;
    const Slice before = text_between(builder->text.data, part.data);
    Buffer *out = key_builder_rewrite(builder);
    text_append(out, before);
    text_append(out, replacement);
    text_append(out, text_between(text_end(part), text_end(builder->text)));
    key_builder_commit(builder);
    if (before.size >= host_end &&
        slice_starts_with(text_from(builder->text, host_end), SLICE("/"))) {
        builder->host_end = host_end;
    }
}

void key_builder_remove(KeyBuilder *builder, Slice part) {
    key_builder_replace(builder, part, SLICE(""));
}

Refusal key_builder_parse(KeyBuilder *builder) {
    TRY_ACCEPT(
        url_parse(builder->idna, builder->text, &builder->parser, key_builder_rewrite(builder)));
    key_builder_commit(builder);
    return NULL;
}
