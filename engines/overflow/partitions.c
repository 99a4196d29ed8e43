// An engine that overflows, on a cluster. The arrays decide the partitions, and each partition has
// a table of its own.
#include <stdlib.h>

#include "engines/fingerprint/fingerprint_engine.h"
#include "engines/fingerprint/partitions.h"
#include "engines/overflow/overflow.h"

static const PartitionOps *arrays_ops(const EngineSpec *spec) {
    return engine_type(spec->kind)->partitions;
}

static Status choose_bits(const EngineSpec *spec, uint32_t *bits, Error *error) {
    const EngineSpec arrays = arrays_spec(spec);
    return arrays_ops(spec)->choose_bits(&arrays, bits, error);
}

static EngineSpec partition_spec(const EngineSpec *spec, uint32_t bits) {
    return arrays_ops(spec)->partition_spec(spec, bits);
}

static uint64_t empty_bytes(const EngineSpec *spec, uint32_t bits) {
    const EngineSpec arrays = arrays_spec(spec);
    return arrays_ops(spec)->empty_bytes(&arrays, bits);
}

// Takes ownership of `arrays`, which may be NULL.
static Engine *partition_around(Engine *arrays, const EngineSpec *spec, uint32_t bits,
                                Allocator *allocator) {
    const EngineConfig config = {partition_spec(spec, bits), KERNEL_AUTO, allocator};
    Engine *engine = arrays ? overflow_around(arrays, &config, bits) : NULL;
    if (arrays && !engine) {
        arrays->ops->destroy(arrays);
    }
    return engine;
}

static Engine *create(const EngineSpec *spec, uint32_t bits, Allocator *allocator) {
    const EngineSpec arrays = arrays_spec(spec);
    return partition_around(arrays_ops(spec)->create(&arrays, bits, allocator), spec, bits,
                            allocator);
}

// ---- Splitting. The arrays' split gives their partitions, and each is then given its table.

typedef struct {
    EngineSink arrays;
    EngineSink *sink;
    Allocator *allocator;
    StoredParts parts;
    FingerprintSplit table;
    uint64_t table_offset;
} OverflowSplit;

// The arrays have been read to their end by now, so the table's blocks are next.
static Status begin_split(EngineSink *arrays, uint32_t bits, Error *error) {
    OverflowSplit *split = (OverflowSplit *)arrays;
    const StoredEngine *table = &split->parts.table;
    TRY(table->header.size > 0
            ? fingerprint_split_open(&split->table, table, split->allocator, error)
            : STATUS_OK);
    split->table.bits = bits;
    split->table_offset = table->blocks->offset;
    return split->sink->begin(split->sink, bits, error);
}

static Status take_arrays(EngineSink *sink, Engine *arrays, Error *error) {
    OverflowSplit *split = (OverflowSplit *)sink;
    Engine *engine =
        partition_around(arrays, &split->parts.spec, split->table.bits, split->allocator);
    if (!engine) {
        return error_no_memory(error);
    }
    if (split->parts.table.header.size > 0) {
        BlockReader *blocks = split->parts.table.blocks;
        Engine *table = NULL;
        blocks->offset = split->table_offset;
        const Status status = fingerprint_split_next(&split->table, &table, error);
        split->table_offset = blocks->offset;
        if (status != STATUS_OK) {
            overflow_ops.destroy(engine);
            return status;
        }
        ((OverflowEngine *)engine)->table = table;
    }
    return split->sink->take(split->sink, engine, error);
}

static Status split_stored(const StoredEngine *stored, Allocator *allocator, EngineSink *sink,
                           Error *error) {
    OverflowSplit split = {{begin_split, take_arrays}, sink, .allocator = allocator};
    TRY(overflow_parts_decode(stored, &split.parts, error));
    const Status status =
        arrays_ops(stored->spec)->split(&split.parts.arrays, allocator, &split.arrays, error);
    fingerprint_split_close(&split.table);
    return status;
}

// ---- Joining. Each table's blocks follow its arrays' in the spool. If neither the spec nor any
// partition has overflow, the arrays are written alone.

typedef struct {
    uint64_t start;
    uint64_t end;
} SpoolRange;

typedef struct {
    const PartitionOps *ops;
    EngineJoin *arrays;
    uint32_t bits;
    bool has_overflow;
    FingerprintHeader table;
    Buffer table_ranges;
} OverflowJoin;

static EngineJoin *begin_join(const EngineSpec *spec, uint32_t bits) {
    const EngineSpec arrays = arrays_spec(spec);
    OverflowJoin *join = malloc(sizeof *join);
    if (join) {
        *join = (OverflowJoin){arrays_ops(spec), arrays_ops(spec)->begin_join(&arrays, bits),
                               .bits = bits, .has_overflow = spec->has_overflow};
    }
    if (join && !join->arrays) {
        free(join);
        return NULL;
    }
    return (EngineJoin *)join;
}

static Status spool_table(OverflowJoin *join, const Engine *table, BlockWriter *spool,
                          Error *error) {
    SpoolRange range = {.start = spool->offset};
    TRY(fingerprint_write_partition(table, join->bits, &join->table, spool, error));
    range.end = spool->offset;
    buffer_append(&join->table_ranges, &range, sizeof range);
    return join->table_ranges.failed ? error_no_memory(error) : STATUS_OK;
}

// A partition that has not yet heard of the setting is still its arrays alone.
static Status join_partition(EngineJoin *base, Engine *partition, BlockWriter *spool,
                             Error *error) {
    OverflowJoin *join = (OverflowJoin *)base;
    const OverflowEngine *engine =
        partition->ops == &overflow_ops ? (OverflowEngine *)partition : NULL;
    join->has_overflow |= engine != NULL;
    TRY(join->ops->join(join->arrays, engine ? engine->arrays : partition, spool, error));
    if (engine && engine->table) {
        return spool_table(join, engine->table, spool, error);
    }
    Allocator allocator = system_allocator();
    Engine *empty = overflow_table_create(join->bits, &allocator);
    if (!empty) {
        return error_no_memory(error);
    }
    const Status status = spool_table(join, empty, spool, error);
    fingerprint_ops.destroy(empty);
    return status;
}

static Status write_join(EngineJoin *base, uint64_t slice, Buffer *header, BlockReader *spool,
                         BlockWriter *writer, Error *error) {
    const OverflowJoin *join = (OverflowJoin *)base;
    if (!join->has_overflow) {
        return join->ops->write_join(join->arrays, slice, header, spool, writer, error);
    }
    overflow_header_begin(0, true, header);
    fingerprint_header_encode(&join->table, header);
    TRY(join->ops->write_join(join->arrays, slice, header, spool, writer, error));
    const SpoolRange *ranges = (const SpoolRange *)join->table_ranges.data;
    for (size_t i = 0; i < join->table_ranges.size / sizeof *ranges; i++) {
        for (spool->offset = ranges[i].start; spool->offset < ranges[i].end;) {
            Slice block;
            TRY(spool->read(spool, &block, error));
            TRY(writer->write(writer, block, error));
        }
    }
    return STATUS_OK;
}

static void end_join(EngineJoin *base) {
    OverflowJoin *join = (OverflowJoin *)base;
    join->ops->end_join(join->arrays);
    buffer_free(&join->table_ranges);
    free(join);
}

const PartitionOps overflow_partition_ops = {
    .choose_bits = choose_bits,
    .partition_spec = partition_spec,
    .empty_bytes = empty_bytes,
    .create = create,
    .split = split_stored,
    .begin_join = begin_join,
    .join = join_partition,
    .write_join = write_join,
    .end_join = end_join,
};
