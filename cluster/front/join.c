// From a filter's partitions to a snapshot, by way of a spool file.
#include "cluster/front/join.h"

#include "cluster/payload.h"
#include "engines/seen_set/partitions.h"

enum { SAVE_WINDOW = 4 };

typedef struct {
    ClusterOp *op;
    int64_t now_ms;
    PartitionJoin *partitions;
    File spool;
    SnapshotWriter spool_writer;
    SnapshotReader spool_reader;
    int64_t count;
    uint64_t load;
} SnapshotJoin;

static Status take_partition(void *context, const NodeCommand *command, Error *error) {
    SnapshotJoin *join = context;
    if (reply_is_error(command->reply, ERROR_NO_PARTITION)) {
        return report_missing(join->op, command, error);
    }
    if (!reply_is(command->reply, REDIS_REPLY_STRING)) {
        return command_failure(&join->op->pipeline->network->topology, command, error);
    }
    Allocator allocator = system_allocator();
    Decoder payload = {.rest = reply_text(command->reply)};
    SeenSet *set;
    TRY(payload_read_set(&payload, &allocator, &set, error));
    seen_set_advance(set, seen_set_due_epoch(set, join->now_ms));
    const EngineStats stats = seen_set_stats(set).engine;
    join->count += stats.count;
    join->load += stats.load;
    const Status status =
        partition_join_add(join->partitions, set, &join->spool_writer.blocks, error);
    seen_set_destroy(set);
    return status;
}

static Status fill_spool(SnapshotJoin *join, Error *error) {
    FrontEnd *front = join->op->front;
    const PartitionScan scan = {.command = SLICE(COMMAND_SAVE),
                                .window = SAVE_WINDOW,
                                .timeout_ms = front->slow_timeout_ms,
                                .take = take_partition,
                                .context = join};
    TRY(data_dir_create_temporary(front->base.data, &join->spool, error));
    join->spool_writer = snapshot_writer(&join->spool, false);
    TRY(incarnation_walk(join->op->pipeline, &join->op->filter->incarnation, &scan, error));
    TRY(snapshot_writer_finish(&join->spool_writer, &(SnapshotHeader){0}, error));
    return snapshot_reader_open(join->spool.system, join->spool.path.text, &join->spool_reader,
                                error);
}

static Status write_snapshot(SnapshotJoin *join, SnapshotHeader *header, BlockWriter *writer,
                             Error *error) {
    const FilterSpec *spec = &join->op->filter->definition->spec;
    join->partitions = partition_join_create(&spec->engine, join->op->filter->incarnation.bits);
    if (!join->partitions) {
        return error_no_memory(error);
    }
    TRY(fill_spool(join, error));
    SnapshotPreface preface = {.spec = *spec};
    EngineSpec *engine = &preface.spec.engine;
    engine->has_overflow = partition_join_has_overflow(join->partitions);
    preface.pages_lost = estimate_pages_lost(engine, join->load);
    header->is_extended = join->op->filter->definition->is_extended || engine->has_overflow;
    TRY(spec_digest(&preface.spec, &header->digest, error));
    TRY(snapshot_write_preface(&preface, writer, error));
    return partition_join_write(join->partitions, &join->spool_reader.blocks, writer, error);
}

Status join_partitions(ClusterOp *op, const File *file, SnapshotInfo *info, Error *error) {
    SnapshotJoin join = {.op = op, .now_ms = clock_wall_ms(op->front->base.clock)};
    SnapshotWriter writer = snapshot_writer(file, op->front->options.compress);
    SnapshotHeader header = {.created_unix_ms = join.now_ms};
    Status status = write_snapshot(&join, &header, &writer.blocks, error);
    if (status == STATUS_OK) {
        status = snapshot_writer_finish(&writer, &header, error);
    }
    info->count = (uint64_t)MAX(join.count, 0);
    info->size_bytes = header.size_bytes;
    info->created_unix_ms = header.created_unix_ms;

    snapshot_writer_free(&writer);
    snapshot_writer_free(&join.spool_writer);
    snapshot_reader_close(&join.spool_reader);
    file_discard(&join.spool);
    partition_join_destroy(join.partitions);
    return status;
}
