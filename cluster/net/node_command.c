// Hash slots, and looking at replies.
#include "cluster/net/node_command.h"

#include <stdio.h>
#include <stdlib.h>

// CRC-16/XMODEM, a byte at a time.
uint16_t key_crc(uint16_t before, Slice more) {
    unsigned crc = before;
    for (size_t i = 0; i < more.size; i++) {
        unsigned top = (crc >> 8 ^ (uint8_t)more.data[i]) & 0xff;
        top ^= top >> 4;
        crc = (crc << 8 ^ top << 12 ^ top << 5 ^ top) & 0xffff;
    }
    return (uint16_t)crc;
}

uint16_t slot_of(Slice key) {
    return key_crc(0, key) % SLOT_COUNT;
}

Slice reply_text(const redisReply *reply) {
    return reply && reply->str ? (Slice){reply->str, reply->len} : SLICE("");
}

bool reply_is_error(const redisReply *reply, const char *code) {
    return reply_is(reply, REDIS_REPLY_ERROR) && strcspn(reply->str, " ") == strlen(code) &&
           slice_starts_with(reply_text(reply), slice_of(code));
}

bool reply_is_redirection(const redisReply *reply) {
    return reply_is_error(reply, "MOVED") || reply_is_error(reply, "ASK");
}

Slice info_text(const redisReply *info, const char *field) {
    char label[64];
    snprintf(label, sizeof label, "\n%s:", field);
    const char *line = strstr(reply_text(info).data, label);
    const char *value = line ? line + strlen(label) : "";
    return (Slice){value, strcspn(value, "\r\n")};
}

uint64_t info_number(const redisReply *info, const char *field) {
    return strtoull(info_text(info, field).data, NULL, 10);
}
