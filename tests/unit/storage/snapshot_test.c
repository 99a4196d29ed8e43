// Flush, automatic and named snapshots, restore, export and import.
#include "tests/rig/each_engine.h"

#define SNAPSHOTS(name) ON_ENGINE(snapshot, name, ENGINE_SHARDED)

SNAPSHOTS(flush_brings_pending_to_zero) {
    rig->options.fsync = FSYNC_NEVER;
    rig_start(rig);
    rig_count(rig, OPERATION_ADD, 0, 30, VERDICT_NEW);
    rig_count(rig, OPERATION_ADD, 20, 20, VERDICT_NEW);
    registry_maintain(rig->registry);
    cr_assert_eq(rig_info(rig)->counts.pending, 40);
    cr_assert_eq(rig_flush(rig), 40);
    cr_assert_eq(rig_info(rig)->counts.pending, 0);
}

static void change_while_saving(void *context, size_t size) {
    (void)size;
    Rig *rig = context;
    rig->disk.before_write = NULL;
    cr_assert_eq(rig_count(rig, OPERATION_ADD, 900, 5100, VERDICT_NEW), 5000);
    cr_assert_eq(rig_count(rig, OPERATION_FORGET, 950, 100, VERDICT_FORGOTTEN), 100);
}

EACH_ENGINE(snapshot, is_of_one_instant_and_restore_rolls_back_to_it) {
    rig_start(rig);
    rig_count(rig, OPERATION_ADD, 0, 1000, VERDICT_NEW);
    rig_count(rig, OPERATION_FORGET, 0, 10, VERDICT_FORGOTTEN);
    rig->disk.before_write = change_while_saving;
    rig->disk.context = rig;
    cr_assert_eq(rig_snapshot(rig, "cut"), STATUS_OK);
    cr_assert_eq(rig_count(rig, OPERATION_CONTAINS, 0, 7000, VERDICT_SEEN), 5890);

    cr_assert_eq(rig_restore(rig, "cut"), STATUS_OK);
    for (int round = 0; round < 2; round++) {
        cr_assert(rig_info(rig)->counts.count == 990 && rig->info.counts.added == 1000);
        cr_assert_eq(rig_count(rig, OPERATION_CONTAINS, 10, 990, VERDICT_SEEN), 990);
        cr_assert_eq(rig_count(rig, OPERATION_CONTAINS, 0, 7000, VERDICT_SEEN), 990);
        rig_crash(rig, CRASH_POWER);
        rig_start(rig);
    }
}

SNAPSHOTS(automatic_ones_stay_bounded_and_named_ones_stay) {
    rig->options.snapshot_interval_ms = 0;
    rig->options.journal_limit_bytes = 10000;
    rig_start(rig);
    cr_assert_eq(rig_snapshot(rig, "kept"), STATUS_OK);
    rig_count(rig, OPERATION_ADD, 0, 100, VERDICT_NEW);
    rig_checkpoint(rig);
    cr_assert_not(rig_logged(rig, "saved filter"));
    for (uint64_t round = 1; round < 10; round++) {
        rig_count(rig, OPERATION_ADD, round * 1000, 1000, VERDICT_NEW);
        registry_maintain(rig->registry);
        cr_assert_eq(rig_info(rig)->storage.journal_bytes, 0);
        cr_assert_eq(fake_disk_count(&rig->disk, ".snapshot"), 3);
        cr_assert_eq(fake_disk_count(&rig->disk, ".journal"), 2);
    }
}

SNAPSHOTS(an_unchanged_filter_is_not_saved_again) {
    rig_start(rig);
    rig_checkpoint(rig);
    rig_stop(rig);
    cr_assert_not(rig_logged(rig, "saved filter"));
}

SNAPSHOTS(names_are_unique_and_cannot_leave_the_folder) {
    rig_start(rig);
    cr_assert_eq(rig_snapshot(rig, "../x"), STATUS_INVALID_ARGUMENT);
    cr_assert_eq(rig_restore(rig, "../00000001"), STATUS_INVALID_ARGUMENT);
    cr_assert_eq(rig_restore(rig, ""), STATUS_INVALID_ARGUMENT);
    cr_assert_eq(rig_restore(rig, "absent"), STATUS_NOT_FOUND);
    cr_assert(rig_snapshot(rig, "") == STATUS_OK && rig_snapshot(rig, "") == STATUS_OK);
    cr_assert_eq(rig_snapshot(rig, "20270115T080000Z"), STATUS_ALREADY_EXISTS);
    cr_assert_eq(registry_delete_snapshot(rig->registry, SLICE("default"),
                                          SLICE("20270115T080000Z"), &rig->error),
                 STATUS_OK);
    SnapshotInfo *infos;
    size_t count;
    cr_assert_eq(
        registry_list_snapshots(rig->registry, SLICE(""), &rig->arena, &infos, &count, &rig->error),
        STATUS_OK);
    cr_assert_eq(count, 1);
    cr_assert_str_eq(infos[0].name, "20270115T080000Z-2");
}

static uint64_t saved_size(Rig *rig, const char *name) {
    SnapshotInfo info;
    cr_assert_eq(registry_snapshot(rig->registry, SLICE(""), slice_of(name), &info, &rig->error),
                 STATUS_OK);
    return info.size_bytes;
}

SNAPSHOTS(a_young_filter_is_small_and_compression_shrinks_a_partly_filled_one) {
    rig->declaration.spec.engine.capacity = 500000;
    rig_start(rig);
    const uint64_t memory = rig_info(rig)->memory_bytes;
    rig_count(rig, OPERATION_ADD, 0, 1000, VERDICT_NEW);
    cr_assert_lt(saved_size(rig, "young"), memory / 20);
    rig_count(rig, OPERATION_ADD, 0, 50000, VERDICT_NEW);
    cr_assert_gt(saved_size(rig, "plain"), memory);
    rig_stop(rig);
    rig->options.compress = true;
    rig_start(rig);
    cr_assert_lt(saved_size(rig, "deflated"), memory / 2);
    cr_assert(rig_restore(rig, "young") == STATUS_OK && rig->info.counts.count == 1000);
    cr_assert_eq(rig_restore(rig, "deflated"), STATUS_OK);
    cr_assert_eq(rig_count(rig, OPERATION_CONTAINS, 0, 60000, VERDICT_SEEN), 50000);
}

static Status upload(Rig *rig, Slice file, bool replace) {
    Upload *upload;
    TRY(registry_upload(rig->registry, SLICE(""), replace, &upload, &rig->error));
    Status status = upload_append(upload, file, &rig->error);
    if (status == STATUS_OK) {
        status = upload_finish(upload, &rig->arena, &rig->info, &rig->error);
    }
    upload_close(upload);
    return status;
}

EACH_ENGINE(snapshot, moves_a_filter_onto_one_with_other_settings) {
    rig_start(rig);
    rig_count(rig, OPERATION_ADD, 0, 3000, VERDICT_NEW);
    Export *export;
    cr_assert_eq(registry_export(rig->registry, SLICE(""), SLICE(""), &export, &rig->error),
                 STATUS_OK);
    const size_t size = export_size(export);
    char *bytes = arena_allocate(&rig->arena, size);
    cr_assert_eq(export_read(export, 0, bytes, size, &rig->error), STATUS_OK);
    export_close(export);

    Rig other;
    rig_init(&other, ENGINE_MEMORY, 100);
    other.declaration.spec.hash_seed = 99;
    rig_start(&other);
    rig_count(&other, OPERATION_ADD, 5000, 10, VERDICT_NEW);
    cr_assert_eq(upload(&other, (Slice){bytes, size}, false), STATUS_ALREADY_EXISTS);
    cr_assert_eq(upload(&other, (Slice){bytes, size - 1}, true), STATUS_DATA_LOSS);
    cr_assert_eq(rig_info(&other)->counts.count, 10);
    cr_assert_eq(upload(&other, (Slice){bytes, size}, true), STATUS_OK);
    rig_crash(&other, CRASH_POWER);
    other.declaration.spec = (FilterSpec){0};
    rig_start(&other);
    cr_assert_eq(rig_count(&other, OPERATION_ADD, 0, 6000, VERDICT_SEEN), 3000);
    rig_free(&other);
}

SNAPSHOTS(a_failed_import_leaves_a_folder_that_is_in_its_way) {
    rig_start(rig);
    cr_assert_eq(rig_snapshot(rig, "mark"), STATUS_OK);
    const Slice file =
        buffer_slice(fake_disk_file(&rig->disk, RIG_FOLDER "snapshots/mark.snapshot"));
    const Slice copy = {arena_copy(&rig->arena, file), file.size};
    cr_assert_eq(registry_drop_filter(rig->registry, SLICE("default"), &rig->error), STATUS_OK);
    FileSystem *disk = &rig->disk.system;
    disk->make_directory(disk, RIG_FOLDER);
    disk->open(disk, RIG_FOLDER "backup", OPEN_CREATE, &(int){0});
    cr_assert_eq(upload(rig, copy, false), STATUS_UNAVAILABLE);
    cr_assert_not_null(fake_disk_file(&rig->disk, RIG_FOLDER "backup"));
}

// A failed batch is logged, with no lock held, just before it is rolled back.
typedef struct {
    Logger logger;
    Rig *rig;
    Slice file; // Empty once it has been imported.
} ImportOnError;

static void import_on_error(Logger *logger, LogLevel level, const char *message) {
    ImportOnError *hook = (ImportOnError *)logger;
    const Slice file = hook->file;
    if (level == LOG_LEVEL_ERROR && file.size > 0) {
        hook->file = (Slice){0};
        cr_assert_eq(upload(hook->rig, file, true), STATUS_OK, "after: %s", message);
    }
}

SNAPSHOTS(a_batch_with_times_rolls_back_on_the_bloom_filter_that_replaced_its_own) {
    ImportOnError hook = {{import_on_error}, .rig = rig};
    rig->options.logger = &hook.logger;
    rig->options.fsync = FSYNC_ALWAYS;
    rig_start(rig);
    rig_count(rig, OPERATION_ADD, 100, 50, VERDICT_NEW);
    cr_assert_eq(rig_snapshot(rig, "mark"), STATUS_OK);
    const Slice file =
        buffer_slice(fake_disk_file(&rig->disk, RIG_FOLDER "snapshots/mark.snapshot"));
    hook.file = (Slice){arena_copy(&rig->arena, file), file.size};
    cr_assert_eq(registry_drop_filter(rig->registry, SLICE("default"), &rig->error), STATUS_OK);
    FilterSpec spec = rig_spec(ENGINE_FINGERPRINT, 1000);
    spec.engine.keep_times = true;
    cr_assert_eq(registry_create_filter(rig->registry, &spec, &rig->arena, &rig->info, &rig->error),
                 STATUS_OK);

    fake_disk_fail(&rig->disk, 1, CALL_SYNC, false);
    cr_assert_eq(rig_send(rig, OPERATION_ADD, (Pages){.count = 10}, NULL).status,
                 STATUS_UNAVAILABLE);
    cr_assert(hook.file.size == 0 && rig_info(rig)->spec.engine.kind == ENGINE_SHARDED);
    cr_assert_eq(rig_count(rig, OPERATION_CONTAINS, 100, 50, VERDICT_SEEN), 50);
    cr_assert_eq(rig_count(rig, OPERATION_ADD, 0, 10, VERDICT_NEW), 10);
    rig_stop(rig);
}

SNAPSHOTS(the_data_directory_is_locked) {
    rig_start(rig);
    Registry *second;
    cr_assert_eq(registry_open(&rig->options, &second, &rig->error), STATUS_FAILED_PRECONDITION);
    assert_mentions(rig->error, "another server");
}

SNAPSHOTS(an_ephemeral_registry_touches_no_disk_and_promises_nothing) {
    rig->options.data_dir = NULL;
    rig_start(rig);
    cr_assert_str_eq(rig_ask(rig, OPERATION_ADD, "http://a/"), "N");
    cr_assert_str_eq(rig_ask(rig, OPERATION_FORGET, "http://a/"), "G");
    cr_assert_eq(rig_clear(rig), STATUS_OK);
    cr_assert_eq(rig_snapshot(rig, ""), STATUS_FAILED_PRECONDITION);
    cr_assert_eq(registry_flush(rig->registry, SLICE(""), &(uint64_t){0}, &rig->error),
                 STATUS_FAILED_PRECONDITION);
    rig_stop(rig);
    cr_assert_eq(rig->disk.node_count, 1);
}
