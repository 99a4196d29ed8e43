// Shares out and adds up what a SeenSet keeps itself, and leaves the rest to its engine.
#include "engines/seen_set/partitions.h"

#include <stdlib.h>

#include "base/macros.h"
#include "engines/overflow/overflow.h"
#include "engines/seen_set/internal.h"

static const PartitionOps *ops_of(const EngineSpec *spec) {
    return engine_type(spec->kind)->partitions ? engine_type_for(spec)->partitions : NULL;
}

static Status require_ops(const EngineSpec *spec, Error *error) {
    return ops_of(spec)
               ? STATUS_OK
               : error_set(error, STATUS_INVALID_ARGUMENT, "the %s engine cannot run on a cluster",
                           engine_kind_name(spec->kind));
}

Status partitions_plan(const EngineSpec *spec, PartitionPlan *plan, Error *error) {
    TRY(require_ops(spec, error));
    TRY(ops_of(spec)->choose_bits(spec, &plan->bits, error));
    plan->bytes = ops_of(spec)->empty_bytes(spec, plan->bits);
    return STATUS_OK;
}

static SeenSet *partition_around(Engine *engine, const SeenSetConfig *config, uint32_t bits,
                                 Epoch epoch) {
    const EngineSpec *whole = &config->engine.spec;
    const EngineSpec spec = ops_of(whole)->partition_spec(whole, bits);
    return seen_set_around(engine, &spec, config, epoch);
}

SeenSet *partition_set_create(const SeenSetConfig *config, uint32_t bits, int64_t now_ms) {
    const EngineSpec *spec = &config->engine.spec;
    Engine *engine = ops_of(spec)->create(spec, bits, config->engine.allocator);
    return partition_around(engine, config, bits, (Epoch){0, now_ms});
}

typedef struct {
    EngineSink engines;
    const StoredSet *stored;
    const SeenSetConfig *config;
    PartitionSink *sink;
    uint32_t bits;
    size_t taken;
} SetSplit;

static Status begin_split(EngineSink *engines, uint32_t bits, Error *error) {
    SetSplit *split = (SetSplit *)engines;
    split->bits = bits;
    const PartitionPlan plan = {bits, split->stored->stats.engine.memory_bytes};
    return split->sink->begin(split->sink, plan, error);
}

static Status take_engine(EngineSink *engines, Engine *engine, Error *error) {
    SetSplit *split = (SetSplit *)engines;
    const SeenSetStats *whole = &split->stored->stats;
    SeenSet *set = partition_around(engine, split->config, split->bits, split->stored->epoch);
    if (!set) {
        return error_no_memory(error);
    }
    const size_t index = split->taken++;
    seen_set_tally(set, (uint64_t)partition_share((int64_t)whole->added, index, split->bits),
                   (uint64_t)partition_share((int64_t)whole->duplicates, index, split->bits));
    const Status status = split->sink->take(split->sink, set, error);
    seen_set_destroy(set);
    return status;
}

Status partitions_split(const StoredSet *stored, const SeenSetConfig *config, PartitionSink *sink,
                        Error *error) {
    TRY(require_ops(&stored->spec, error));
    const StoredEngine source = stored_engine_of(stored);
    SetSplit split = {{begin_split, take_engine}, stored, config, .sink = sink};
    return ops_of(&stored->spec)->split(&source, config->engine.allocator, &split.engines, error);
}

struct PartitionJoin {
    const PartitionOps *ops;
    EngineJoin *engines;
    bool has_overflow;
    size_t count;
    Epoch epoch;
    uint64_t added;
    uint64_t duplicates;
};

PartitionJoin *partition_join_create(const EngineSpec *spec, uint32_t bits) {
    PartitionJoin *join = calloc(1, sizeof *join);
    if (join) {
        // Any partition may turn out to have an overflow table that the spec does not know of.
        join->ops = engine_can_overflow(spec) ? overflow_type.partitions : ops_of(spec);
        join->has_overflow = spec->has_overflow;
        join->engines = join->ops->begin_join(spec, bits);
    }
    if (join && !join->engines) {
        free(join);
        return NULL;
    }
    return join;
}

void partition_join_destroy(PartitionJoin *join) {
    if (join) {
        join->ops->end_join(join->engines);
        free(join);
    }
}

Status partition_join_add(PartitionJoin *join, SeenSet *partition, BlockWriter *spool,
                          Error *error) {
    join->has_overflow |= partition->spec.has_overflow;
    // Partitions go on serving, so a later one may be some seconds ahead. A second's number and its
    // start must stay together, because they turn stored times into dates.
    const bool is_ahead =
        partition->spec.keep_times && partition->epoch.number > join->epoch.number;
    if (join->count++ == 0 || is_ahead) {
        join->epoch = partition->epoch;
    }
    // A wrong clock may have left partitions numbering their slices differently.
    join->epoch.number = MAX(join->epoch.number, partition->epoch.number);
    join->added += partition->added;
    join->duplicates += partition->duplicates;
    return join->ops->join(join->engines, partition->engine, spool, error);
}

bool partition_join_has_overflow(const PartitionJoin *join) {
    return join->has_overflow;
}

Status partition_join_write(PartitionJoin *join, BlockReader *spool, BlockWriter *writer,
                            Error *error) {
    Buffer header = {0};
    header_start_encode(join->epoch, join->added, join->duplicates, &header);
    const Status status =
        join->ops->write_join(join->engines, join->epoch.number, &header, spool, writer, error);
    buffer_free(&header);
    return status;
}
