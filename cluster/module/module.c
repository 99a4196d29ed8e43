// The module's commands and its entry point. docs/cluster-protocol.md describes each command.
#include "base/macros.h"
#include "cluster/module/data_type.h"
#include "cluster/module/info.h"

#define NO_PARTITION ERROR_NO_PARTITION " this key holds no partition"
#define OUTDATED ERROR_OUTDATED " the filter's settings have changed"
#define MALFORMED "ERR the request is malformed, or of a newer version"
#define NO_MEMORY "OOM the partition or its node has no room left"

// Commands run one at a time, on the host's main thread.
static Scratch scratch;
static Buffer decision_bytes; // Is given room for any decision at the start.

// Runs with the key that words[1] names open.
typedef int KeyCommand(HostContext *context, HostKey *key, HostString **words, int count);

static int with_key(KeyCommand *command, int mode, HostContext *context, HostString **words,
                    int count) {
    HostKey *key = host.OpenKey(context, words[1], mode);
    const int result = command(context, key, words, count);
    host.CloseKey(key);
    return result;
}

static int reply_with_buffer(HostContext *context, Buffer *reply) {
    const int result = reply->failed
                           ? host.ReplyWithError(context, NO_MEMORY)
                           : host.ReplyWithStringBuffer(context, reply->data, reply->size);
    buffer_free(reply);
    return result;
}

static bool read_number(const HostString *word, long long most, long long *number) {
    return host.StringToLongLong(word, number) == HOST_OK && *number >= 0 && *number <= most;
}

static void replicate(HostContext *context, HostString **words, const RunRequest *request,
                      const Outcome *outcome) {
    if (outcome->replication == REPLICATE_TIME) {
        host.Replicate(context, COMMAND_STATS, "sl", words[1], (long long)request->now_ms);
    } else if (outcome->replication == REPLICATE_REQUEST) {
        host.ReplicateVerbatim(context);
    } else if (outcome->replication == REPLICATE_REQUEST_WITH_GRANTS) {
        host.Replicate(context, COMMAND_APPLY, "ssl", words[1], words[2],
                       (long long)outcome->granted);
    } else if (outcome->replication == REPLICATE_DECISION) {
        buffer_reset(&decision_bytes);
        decision_encode(&scratch.decision, &decision_bytes);
        host.Replicate(context, COMMAND_REPLAY, "sb", words[1], decision_bytes.data,
                       decision_bytes.size);
    }
}

static int reply_with_failure(HostContext *context, const Outcome *outcome) {
    return host.ReplyWithError(context, outcome->is_outdated ? OUTDATED : NO_MEMORY);
}

static int apply_to_key(HostContext *context, HostKey *key, HostString **words, int count) {
    RunRequest request;
    long long granted = host.GetUsedMemoryRatio() < 1 ? UINT32_MAX : 0;
    if (!request_decode(host_slice(words[2]), &request) ||
        (count == 4 && !read_number(words[3], UINT32_MAX, &granted))) {
        return host.ReplyWithError(context, MALFORMED);
    }
    Partition *partition = data_type_get(key);
    if (!partition) {
        return host.ReplyWithError(context, NO_PARTITION);
    }
    const Grants grants = {.is_dictated = count == 4, .count = (uint32_t)granted};
    const Outcome outcome = partition_apply(partition, &request, grants, &scratch);
    replicate(context, words, &request, &outcome);
    return outcome.reply.size > 0
               ? host.ReplyWithStringBuffer(context, outcome.reply.data, outcome.reply.size)
               : reply_with_failure(context, &outcome);
}

static int replay_on_key(HostContext *context, HostKey *key, HostString **words, int count) {
    (void)count;
    Decision decision;
    if (!decision_decode(host_slice(words[2]), &decision)) {
        return host.ReplyWithError(context, MALFORMED);
    }
    Partition *partition = data_type_get(key);
    if (!partition) {
        return host.ReplyWithError(context, NO_PARTITION);
    }
    const Outcome outcome = partition_replay(partition, &decision, &scratch);
    host.ReplicateVerbatim(context);
    // An error is how a replica's host learns, and logs, that it now differs from its master.
    return outcome.reply.size > 0 ? host.ReplyWithLongLong(context, 1)
                                  : reply_with_failure(context, &outcome);
}

static int stats_of_key(HostContext *context, HostKey *key, HostString **words, int count) {
    (void)count;
    long long now_ms;
    if (!read_number(words[2], INT64_MAX, &now_ms)) {
        return host.ReplyWithError(context, "ERR the time must be milliseconds since 1970");
    }
    Partition *partition = data_type_get(key);
    if (!partition) {
        return host.ReplyWithError(context, NO_PARTITION);
    }
    PartitionStats stats;
    if (partition_stats(partition, now_ms, &stats) == REPLICATE_TIME) {
        host.ReplicateVerbatim(context);
    }
    Buffer reply = {0};
    stats_encode(&stats, &reply);
    return reply_with_buffer(context, &reply);
}

static int save_key(HostContext *context, HostKey *key, HostString **words, int count) {
    (void)words;
    (void)count;
    const Partition *partition = data_type_get(key);
    if (!partition) {
        return host.ReplyWithError(context, NO_PARTITION);
    }
    Buffer reply = {0};
    reply.failed |= partition_save(partition, &reply, &(Error){0}) != STATUS_OK;
    return reply_with_buffer(context, &reply);
}

static int load_key(HostContext *context, HostKey *key, HostString **words, int count) {
    (void)count;
    Error error;
    if (data_type_set(key, host_slice(words[2]), &error) != STATUS_OK) {
        error_prefix(&error, "ERR the partition cannot be loaded");
        return host.ReplyWithError(context, error.text);
    }
    host.ReplicateVerbatim(context);
    return host.ReplyWithLongLong(context, 1);
}

// An empty value stands for a field that is absent.
typedef struct {
    Slice field;
    Slice before;
    Slice after;
} Change;

static bool field_holds(HostContext *context, HostKey *key, Slice field, Slice expected) {
    HostString *name = host.CreateString(context, field.data, field.size);
    HostString *value = NULL;
    host.HashGet(key, 0, name, &value, NULL);
    const bool holds = slice_equals(value ? host_slice(value) : (Slice){0}, expected);
    if (value) {
        host.FreeString(context, value);
    }
    host.FreeString(context, name);
    return holds;
}

static void set_field(HostContext *context, HostKey *key, Slice field, Slice wanted) {
    HostString *name = host.CreateString(context, field.data, field.size);
    HostString *value = host.CreateString(context, wanted.data, wanted.size);
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the host's interface asks for this constant.
    host.HashSet(key, 0, name, wanted.size > 0 ? value : HOST_HASH_DELETE, NULL);
    host.FreeString(context, value);
    host.FreeString(context, name);
}

static int swap_in_key(HostContext *context, HostKey *key, HostString **words, int count) {
    (void)count;
    Change changes[SWAP_MAX_FIELDS];
    size_t change_count = 0;
    Decoder in = {.rest = host_slice(words[2])};
    while (change_count < COUNT_OF(changes) && in.rest.size > 0 && !in.failed) {
        Change *change = &changes[change_count++];
        change->field = decode_slice(&in);
        change->before = decode_slice(&in);
        change->after = decode_slice(&in);
    }
    if (!decode_finished(&in) || change_count == 0) {
        return host.ReplyWithError(context, "ERR the changes are malformed");
    }
    if (host.KeyType(key) != HOST_KEY_EMPTY && host.KeyType(key) != HOST_KEY_HASH) {
        return host.ReplyWithError(context, "WRONGTYPE this key holds no hash");
    }
    for (size_t i = 0; i < change_count; i++) {
        if (!field_holds(context, key, changes[i].field, changes[i].before)) {
            // A swap that is sent again, because its reply was lost, must not seem to have failed.
            return host.ReplyWithLongLong(
                context, field_holds(context, key, changes[0].field, changes[0].after));
        }
    }
    for (size_t i = 0; i < change_count; i++) {
        set_field(context, key, changes[i].field, changes[i].after);
    }
    host.ReplicateVerbatim(context);
    return host.ReplyWithLongLong(context, 1);
}

#define READ_WRITE (HOST_OPEN_READ | HOST_OPEN_WRITE)

static int apply(HostContext *context, HostString **words, int count) {
    return count == 3 || count == 4 ? with_key(apply_to_key, READ_WRITE, context, words, count)
                                    : host.WrongArity(context);
}

static int replay(HostContext *context, HostString **words, int count) {
    return count == 3 ? with_key(replay_on_key, READ_WRITE, context, words, count)
                      : host.WrongArity(context);
}

static int stats(HostContext *context, HostString **words, int count) {
    return count == 3 ? with_key(stats_of_key, READ_WRITE, context, words, count)
                      : host.WrongArity(context);
}

static int save(HostContext *context, HostString **words, int count) {
    return count == 2 ? with_key(save_key, HOST_OPEN_READ, context, words, count)
                      : host.WrongArity(context);
}

static int load(HostContext *context, HostString **words, int count) {
    return count == 3 ? with_key(load_key, READ_WRITE, context, words, count)
                      : host.WrongArity(context);
}

static int swap(HostContext *context, HostString **words, int count) {
    return count == 3 ? with_key(swap_in_key, READ_WRITE, context, words, count)
                      : host.WrongArity(context);
}

// WAIT covers the writes of its own connection. After this one, that is every write before it.
static int barrier(HostContext *context, HostString **words, int count) {
    (void)words;
    if (count != 1) {
        return host.WrongArity(context);
    }
    host.ReplicateVerbatim(context);
    return host.ReplyWithLongLong(context, 1);
}

static int count_partitions(HostContext *context, HostString **words, int count) {
    (void)words;
    return count == 1 ? host.ReplyWithLongLong(context, data_type_partition_count())
                      : host.WrongArity(context);
}

static const struct {
    const char *name;
    HostCommand *run;
    const char *flags;
    int keys;
} commands[] = {
    // Not deny-oom: a node that is full can still set bits, and only refuses to grow.
    {COMMAND_APPLY, apply, "write", 1},
    {COMMAND_REPLAY, replay, "write", 1},
    {COMMAND_STATS, stats, "write fast", 1},
    {COMMAND_SAVE, save, "readonly", 1},
    {COMMAND_LOAD, load, "write deny-oom", 1},
    {COMMAND_SWAP, swap, "write fast", 1},
    {COMMAND_BARRIER, barrier, "write fast", 0},
    {COMMAND_COUNT_PARTITIONS, count_partitions, "fast allow-loading allow-stale", 0},
};

__attribute__((visibility("default"))) HostCommand RedisModule_OnLoad;

int RedisModule_OnLoad(HostContext *context, HostString **words, int count) {
    (void)words;
    if (!host_connect(context) || !buffer_reserve(&decision_bytes, DECISION_MAX_BYTES)) {
        return HOST_ERROR;
    }
    host.SetModuleAttribs(context, "alreadyseen", MODULE_VERSION, HOST_API_VERSION);
    if (count > 0) {
        host.Log(context, "warning", "the module takes no arguments");
        return HOST_ERROR;
    }
    host.SetModuleOptions(context, HOST_HANDLES_IO_ERRORS | HOST_HANDLES_ASYNC_LOADING |
                                       HOST_HANDLES_SLOT_MIGRATION);
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        const int keys = commands[i].keys;
        if (host.CreateCommand(context, commands[i].name, commands[i].run, commands[i].flags, keys,
                               keys, keys) != HOST_OK) {
            return HOST_ERROR;
        }
    }
    return data_type_register(context) && info_register(context) ? HOST_OK : HOST_ERROR;
}
