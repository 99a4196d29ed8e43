// Percent-encoding. It works on bytes, so one that is not valid UTF-8 is encoded as itself.
#pragma once

#include "uniqfilter/canon/text.h"

// The start of the initializer of every set of bytes to encode.
#define CONTROLS_AND_NON_ASCII [0 ... 0x1f] = true, [0x7f ... 0xff] = true

// Appends `text`, with the bytes of `set` escaped.
void percent_encode(Buffer *out, Slice text, const ByteSet set);

// Appends `text` with its escapes decoded. A "%" that starts none stays.
void percent_decode(Buffer *out, Slice text);

// The same, but leaves the escapes of bytes that are not in `set`, unless that is NULL.
void percent_decode_only(Buffer *out, Slice text, const ByteSet set);

// Appends `text` with escapes of unreserved characters decoded, the others in upper case, and
// escapes for non-ASCII bytes and for a "%" that starts none.
void percent_normalize(Buffer *out, Slice text);

// How many bytes at the start of `text` are escapes that percent_normalize leaves as they are.
size_t percent_span_normal(Slice text);
