// What the nodes say of their module and their memory.
#include "cluster/front/nodes.h"

#include "base/macros.h"
#include "base/units.h"
#include "cluster/node_info.h"
#include "cluster/protocol.h"

// Of a machine's memory, for nodes that have no maxmemory.
enum { USABLE_PERCENT = 80 };

// Fails if a node answers, but not with that type.
static Status ask_all(Pipeline *pipeline, Slice name, Slice argument, int type, Error *error) {
    TRY(ask_listed_nodes(pipeline, name, argument, error));
    for (size_t i = 0; i < pipeline->command_count; i++) {
        const NodeCommand *command = &pipeline->commands[i];
        if (command->reply && !reply_is(command->reply, type)) {
            return command_failure(&pipeline->network->topology, command, error);
        }
    }
    return STATUS_OK;
}

// No smaller section has both the node's memory and the module's fields.
static Status ask_about_memory(Pipeline *pipeline, Error *error) {
    return ask_all(pipeline, SLICE("INFO"), SLICE("everything"), REDIS_REPLY_STRING, error);
}

Status nodes_count_partitions(Pipeline *pipeline, uint64_t *count, Error *error) {
    TRY(ask_all(pipeline, SLICE(COMMAND_COUNT_PARTITIONS), (Slice){0}, REDIS_REPLY_INTEGER, error));
    *count = 0;
    for (size_t i = 0; i < pipeline->command_count; i++) {
        const redisReply *reply = pipeline->commands[i].reply;
        *count += reply ? (uint64_t)reply->integer : 0;
    }
    return STATUS_OK;
}

// Our keys never expire, so the volatile policies leave them alone.
static Status check_policy(const NodeCommand *command, Logger *logger, Error *error) {
    const Slice policy = info_text(command->reply, "maxmemory_policy");
    if (!slice_starts_with(policy, SLICE("allkeys"))) {
        return STATUS_OK;
    }
    error_format(error,
                 "cluster node %s has maxmemory-policy %.*s, which drops partitions once it "
                 "reaches a maxmemory; set it to noeviction",
                 command->node->address, SLICE_ARGS(policy));
    if (info_number(command->reply, "maxmemory") > 0) {
        return STATUS_FAILED_PRECONDITION;
    }
    log_warning(logger, "%s", error->text);
    return STATUS_OK;
}

static Status check_module(const NodeCommand *command, Error *error) {
    if (command->reply && info_number(command->reply, INFO_FIELD(VERSION)) < MODULE_VERSION) {
        return error_set(error, STATUS_FAILED_PRECONDITION,
                         "cluster node %s has an older alreadyseen-module.so; upgrade every node "
                         "before the front ends",
                         command->node->address);
    }
    return STATUS_OK;
}

Status nodes_check(Pipeline *pipeline, Error *error) {
    TRY(nodes_count_partitions(pipeline, &(uint64_t){0}, error));
    TRY(ask_about_memory(pipeline, error));
    for (size_t i = 0; i < pipeline->command_count; i++) {
        TRY(check_module(&pipeline->commands[i], error));
        TRY(check_policy(&pipeline->commands[i], pipeline->network->topology.logger, error));
    }
    return STATUS_OK;
}

typedef struct {
    size_t slots; // 0 unless it is a master that has answered.
    uint64_t used_bytes;
    uint64_t limit_bytes;
} Master;

// Containers on one machine have addresses of their own, but the same kernel.
static bool share_a_machine(const NodeCommand *one, const NodeCommand *other) {
    const Slice boot_id = info_text(one->reply, INFO_FIELD(BOOT_ID));
    return strcmp(one->node->host, other->node->host) == 0 ||
           (boot_id.size > 0 &&
            slice_equals(boot_id, info_text(other->reply, INFO_FIELD(BOOT_ID))));
}

static Master read_master(const Pipeline *pipeline, const NodeCommand *command) {
    Master master = {.used_bytes = info_number(command->reply, "used_memory"),
                     .limit_bytes = info_number(command->reply, "maxmemory")};
    for (size_t slot = 0; command->reply && slot < SLOT_COUNT; slot++) {
        master.slots += pipeline->network->topology.owners[slot] == command->node;
    }
    if (master.limit_bytes == 0) {
        size_t neighbours = 0;
        for (size_t i = 0; i < pipeline->command_count; i++) {
            neighbours += share_a_machine(command, &pipeline->commands[i]);
        }
        const uint64_t machine_bytes = info_number(command->reply, "total_system_memory");
        master.limit_bytes = machine_bytes / 100 * USABLE_PERCENT / MAX(neighbours, 1);
    }
    return master;
}

Status nodes_memory(Pipeline *pipeline, MemoryInfo *memory, Error *error) {
    TRY(ask_about_memory(pipeline, error));
    memory->limit_bytes = memory->used_bytes = 0;
    for (size_t i = 0; i < pipeline->command_count; i++) {
        const Master master = read_master(pipeline, &pipeline->commands[i]);
        if (master.slots > 0) {
            memory->limit_bytes += master.limit_bytes;
            memory->used_bytes += master.used_bytes;
        }
    }
    return STATUS_OK;
}

static uint64_t bytes_left(uint64_t limit_bytes, uint64_t used_bytes) {
    return limit_bytes - MIN(used_bytes, limit_bytes);
}

Status nodes_check_room(Pipeline *pipeline, const char *filter, uint64_t bytes,
                        uint64_t limit_bytes, Error *error) {
    MemoryInfo memory;
    TRY(nodes_memory(pipeline, &memory, error));
    if (limit_bytes != 0 && bytes > bytes_left(limit_bytes, memory.used_bytes)) {
        return error_set(error, STATUS_RESOURCE_EXHAUSTED,
                         "filter %s needs %s of memory, and --max-memory (%s) leaves %s", filter,
                         format_bytes(bytes).text, format_bytes(limit_bytes).text,
                         format_bytes(bytes_left(limit_bytes, memory.used_bytes)).text);
    }
    for (size_t i = 0; i < pipeline->command_count; i++) {
        const Master master = read_master(pipeline, &pipeline->commands[i]);
        const uint64_t share = bytes / SLOT_COUNT * master.slots;
        const uint64_t left = bytes_left(master.limit_bytes, master.used_bytes);
        if (share > left) {
            return error_set(error, STATUS_RESOURCE_EXHAUSTED,
                             "filter %s needs %s of memory, %s of it on cluster node %s, which has "
                             "%s left; raise its maxmemory, or add masters",
                             filter, format_bytes(bytes).text, format_bytes(share).text,
                             pipeline->commands[i].node->address, format_bytes(left).text);
        }
    }
    return STATUS_OK;
}
