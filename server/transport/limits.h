// What callers can make a server hold. docs/security.md explains each limit.
#pragma once

#include "base/macros.h"
#include "uniqfilter/batch.h"

// Of any request, both as sent and once inflated.
#define MESSAGE_LIMIT_BYTES ((size_t)BATCH_MAX_BYTES)
// Of a decoded request that is neither a batch nor a piece of a snapshot.
#define DECODED_LIMIT_BYTES MIB
// Of all that gRPC has read and not yet handed over. It learns a message's size only by reading it.
#define RECEIVE_QUOTA_BYTES (512 * MIB)
// Of the replies that callers have not yet read, for each call slot. There is one per thread.
#define UNREAD_LIMIT_BYTES (128 * MIB)

enum {
    STREAMS_PER_CONNECTION = 1024,
    SLOW_CALL_LIMIT = 128,
};
