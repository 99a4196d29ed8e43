// One command on its way to a node, and its reply.
#pragma once

#include <hiredis/hiredis.h>
#include <stdint.h>
#include <sys/queue.h>

#include "base/slice.h"

enum {
    SLOT_COUNT = 16384,
    COMMAND_MAX_WORDS = 4,
};

typedef struct Node Node;

typedef struct NodeCommand NodeCommand;
struct NodeCommand {
    // Borrowed. Unless `node` is set, the second word is a key, and decides where the command goes.
    Slice words[COMMAND_MAX_WORDS];
    // A command for one node is tried once. Afterwards, this is the node that was tried last.
    Node *node;
    // If not NULL, a request's flags, within `words`. The pipeline sets REQUEST_REPEATED before it
    // sends again what may have arrived, and REQUEST_OLD_TERM if `term` is set and has ended.
    char *flags;
    const uint64_t *term;
    // Optional: the key_crc of so many of the key's first bytes, which many commands share.
    uint16_t prefix_crc;
    uint16_t prefix_size;

    redisReply *reply; // NULL if none came in time. The pipeline owns it.

    // The pipeline's own.
    bool is_keyed;
    bool is_asking; // The next reply on its connection is that of the ASKING before it.
    uint8_t redirections;
    uint16_t slot;
    STAILQ_ENTRY(NodeCommand) next;
};

typedef STAILQ_HEAD(NodeCommandList, NodeCommand) NodeCommandList;

// The cluster's hash slot for a key that has no braces.
uint16_t slot_of(Slice key);

// The checksum behind it, carried on over more of a key. It starts at 0.
uint16_t key_crc(uint16_t before, Slice more);

// Empty unless the reply is a string, a status or an error. A NUL follows it.
Slice reply_text(const redisReply *reply);

static inline bool reply_is(const redisReply *reply, int type) {
    return reply && reply->type == type;
}

// Accepts NULL. `code` is an error's first word.
bool reply_is_error(const redisReply *reply, const char *code);

// MOVED or ASK.
bool reply_is_redirection(const redisReply *reply);

// A field of a reply to INFO. Empty, or 0, if there is none.
Slice info_text(const redisReply *info, const char *field);
uint64_t info_number(const redisReply *info, const char *field);
