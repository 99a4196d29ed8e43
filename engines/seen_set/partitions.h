// A SeenSet divided over a cluster: into 2^bits partitions, of which shard_of(hash, bits) chooses
// one. Each is a whole SeenSet for its share. Specs and configs here are those of the whole.
#pragma once

#include "engines/seen_set/stored_set.h"

typedef struct {
    uint32_t bits;
    uint64_t bytes; // Of all partitions together.
} PartitionPlan;

// For a new, empty filter. INVALID_ARGUMENT if a cluster cannot hold it.
Status partitions_plan(const EngineSpec *spec, PartitionPlan *plan, Error *error);

// One empty partition of such a plan, or NULL when out of memory.
SeenSet *partition_set_create(const SeenSetConfig *config, uint32_t bits, int64_t now_ms);

// Takes the partitions of a stored set.
typedef struct PartitionSink PartitionSink;
struct PartitionSink {
    Status (*begin)(PartitionSink *self, PartitionPlan plan, Error *error);
    // Is lent each in order.
    Status (*take)(PartitionSink *self, SeenSet *partition, Error *error);
};

// Holds only a few partitions in memory at a time. The stored blocks must come from a file.
Status partitions_split(const StoredSet *stored, const SeenSetConfig *config, PartitionSink *sink,
                        Error *error);

// The way back, which keeps the partitions in a spool file until all have come.
typedef struct PartitionJoin PartitionJoin;

// Returns NULL when out of memory.
PartitionJoin *partition_join_create(const EngineSpec *spec, uint32_t bits);
// Accepts NULL.
void partition_join_destroy(PartitionJoin *join);

// Is lent each partition in order.
Status partition_join_add(PartitionJoin *join, SeenSet *partition, BlockWriter *spool,
                          Error *error);

// What the stored set's spec must say. A filter may be set to grow during a join, and a failover
// may lose that setting after partitions have followed it.
bool partition_join_has_overflow(const PartitionJoin *join);

// Writes the blocks of one stored set.
Status partition_join_write(PartitionJoin *join, BlockReader *spool, BlockWriter *writer,
                            Error *error);
