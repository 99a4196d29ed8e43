// A key that is being built: the text that each step reads, and the means to change it.
#pragma once

#include "uniqfilter/canon/scan.h"
#include "uniqfilter/canon/url_parser.h"
#include "uniqfilter/canon/url_parts.h"

typedef struct StripList StripList;

// Starts zeroed, and is reused from URI to URI. The text is copied only when a step changes it.
// If memory runs out, the text stays as it was and key_builder_failed says so.
typedef struct {
    Slice text; // Borrowed, or else what `current` holds.
    const Idna *idna;
    const StripList *strip_list;

    Buffer current;
    Buffer next;
    Buffer piece; // Steps may use these two as they like.
    Buffer scratch;
    UrlParserMemory parser;

    UrlParts parts;
    bool parts_known;
    // Unless `host_end` is 0, the text up to there is still that of key_builder_set_plain, and a
    // slash follows.
    size_t host_start;
    size_t host_end;
} KeyBuilder;

void key_builder_free(KeyBuilder *builder);

// Makes `text`, which is borrowed, the key builder's text.
static inline void key_builder_set(KeyBuilder *builder, Slice text) {
    builder->text = text;
    builder->parts_known = false;
    builder->host_end = 0;
}

// The same for a URL whose host a Scanner has found, which spares key_builder_url that search.
static inline void key_builder_set_plain(KeyBuilder *builder, Slice url, const PlainHost *host) {
    key_builder_set(builder, url);
    builder->host_start = (size_t)__builtin_ctzll(host->labels);
    builder->host_end = host->end;
}

// Whether an allocation has failed. Stays true until key_builder_free.
static inline bool key_builder_failed(const KeyBuilder *builder) {
    return builder->current.failed | builder->next.failed | builder->piece.failed |
           builder->scratch.failed | builder->parser.input.failed | builder->parser.host.failed;
}

// The parts of a text that is a serialized URL. Valid until the text changes.
const UrlParts *key_builder_url(KeyBuilder *builder);

// The path, if it is made of folders. That of a URL without "//", such as data: or mailto:, is not,
// and then this is empty.
Slice key_builder_folder_path(KeyBuilder *builder);

// Returns an empty buffer for a whole new text, which key_builder_commit puts in place of the old.
Buffer *key_builder_rewrite(KeyBuilder *builder);
void key_builder_commit(KeyBuilder *builder);

// Keeps the present text valid through later changes, by exchanging its buffer for `keeper`,
// in which it must not lie.
Slice key_builder_keep(KeyBuilder *builder, Buffer *keeper);

// Returns the `piece` buffer, emptied.
Buffer *key_builder_new_piece(KeyBuilder *builder);

// Changes or removes `part`, which is a slice of the text.
void key_builder_replace(KeyBuilder *builder, Slice part, Slice replacement);
void key_builder_remove(KeyBuilder *builder, Slice part);

// Replaces the text with what the URL parser makes of it.
Refusal key_builder_parse(KeyBuilder *builder);
