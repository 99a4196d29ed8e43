// Where files lie in the data directory.
#include "persist/data_dir.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define FRONT_END "alreadyseen-%u"

enum {
    ROOT_MAX_BYTES = 512, // Leaves room in a Path for the longest that is built on it.
    MAX_FRONT_ENDS = 10000,
};

static Status prepare_folders(DataDir *data, Error *error) {
    const Path temporary = data->temporary;
    TRY(directory_make(data->system, data_dir_filters(data).text, error));
    TRY(directory_make(data->system, temporary.text, error));
    TRY(file_open(data->system, data_dir_filters(data).text, OPEN_READ, &data->filters, error));
    Buffer names = {0};
    Status status = directory_list(data->system, temporary.text, &names, error);
    for (const char *name = NULL; status == STATUS_OK && (name = directory_next(&names, name));) {
        status = path_remove_tree(data->system, path_of("%s/%s", temporary.text, name).text, error);
    }
    buffer_free(&names);
    return status;
}

static Status open_root(FileSystem *system, const char *path, const char *subfolder, bool lock,
                        DataDir *data, Error *error) {
    *data = (DataDir){.system = system};
    if (path[0] == '\0' || strlen(path) > ROOT_MAX_BYTES) {
        return error_set(error, STATUS_INVALID_ARGUMENT,
                         "the data directory's path must be 1 to %d bytes long", ROOT_MAX_BYTES);
    }
    data->root = path_of("%s%s", path, subfolder);
    TRY(directory_make(system, data->root.text, error));
    TRY(directory_pin(system, data->root.text, lock, error));
    data->is_pinned = true;
    return STATUS_OK;
}

// FAILED_PRECONDITION if another process has the lock of that name.
static Status lock_and_prepare(DataDir *data, const char *name, Error *error) {
    const Path lock = path_of("%s/%s.lock", data->root.text, name);
    data->temporary = path_of("%s/%s.tmp", data->root.text, name);
    TRY(file_open(data->system, lock.text, OPEN_LOCK, &data->lock, error));
    return prepare_folders(data, error);
}

// The directory's own lock outlasts the removal of its files. The lock file is the one that earlier
// releases look at, and that other machines see on a network file system.
Status data_dir_open(FileSystem *system, const char *path, DataDir *data, Error *error) {
    Status status = open_root(system, path, "", true, data, error);
    if (status == STATUS_OK) {
        status = lock_and_prepare(data, "alreadyseen", error);
    }
    if (status != STATUS_OK) {
        data_dir_close(data);
    }
    if (status == STATUS_FAILED_PRECONDITION) {
        return error_set(error, status,
                         "the data directory %s is locked: another server is using it", path);
    }
    return status;
}

Status data_dir_share(FileSystem *system, const char *path, DataDir *data, Error *error) {
    TRY(open_root(system, path, "/cluster", false, data, error));
    Status status = STATUS_FAILED_PRECONDITION;
    while (status == STATUS_FAILED_PRECONDITION && data->number < MAX_FRONT_ENDS) {
        status = lock_and_prepare(data, path_of(FRONT_END, ++data->number).text, error);
    }
    if (status != STATUS_OK) {
        data_dir_close(data);
    }
    return status;
}

void data_dir_close(DataDir *data) {
    file_close(&data->filters);
    file_close(&data->lock);
    if (data->is_pinned) {
        data->system->unpin(data->system);
        data->is_pinned = false;
    }
}

static bool is_lost(const DataDir *data) {
    return file_check_in_place(&data->filters, &(Error){0}) == STATUS_NOT_FOUND;
}

Status data_dir_check(const DataDir *data, Error *error) {
    if (!is_lost(data)) {
        return STATUS_OK;
    }
    return error_set(error, STATUS_UNAVAILABLE,
                     "the data directory %s was removed, moved or replaced while the server ran. "
                     "Move it back, or save each filter with `alreadyseen export` and restart the "
                     "server",
                     data->root.text);
}

Path data_dir_temporary(DataDir *data) {
    return path_of("%s/%" PRIu64, data->temporary.text, ++data->next_temporary);
}

Status data_dir_create_temporary(DataDir *data, File *file, Error *error) {
    const Path path = is_lost(data)
                          ? path_of(P_tmpdir "/alreadyseen-%08x%08x", arc4random(), arc4random())
                          : data_dir_temporary(data);
    return file_open(data->system, path.text, OPEN_CREATE, file, error);
}

Status data_dir_publish(DataDir *data, File *file, const char *path, Error *error) {
    Status status = file_sync(file, error);
    if (status == STATUS_OK) {
        status = data_dir_check(data, error);
    }
    if (status == STATUS_OK) {
        status = path_rename(data->system, file->path.text, path, error);
    }
    if (status == STATUS_OK) {
        file->path = path_of("%s", path);
        status = path_sync_parent(data->system, path, error);
    }
    if (status != STATUS_OK) {
        file_discard(file);
    }
    return status;
}

Path data_dir_declared(const DataDir *data) {
    return path_of("%s/alreadyseen.declared", data->root.text);
}

Path data_dir_shared_lock(const DataDir *data, unsigned number) {
    return path_of("%s/" FRONT_END ".lock", data->root.text, number);
}

Path data_dir_hosts(const DataDir *data, unsigned number) {
    return path_of("%s/" FRONT_END ".hosts", data->root.text, number);
}

unsigned data_dir_hosts_number(const char *name) {
    const unsigned number = (unsigned)strtoul(name + strcspn(name, "0123456789"), NULL, 10);
    return strcmp(name, path_of(FRONT_END ".hosts", number).text) == 0 ? number : 0;
}

Path data_dir_filters(const DataDir *data) {
    return path_of("%s/filters", data->root.text);
}

Path data_dir_filter(const DataDir *data, const char *filter) {
    return path_of("%s/%s", data_dir_filters(data).text, filter);
}

Path data_dir_saved_folder(const DataDir *data, const char *filter) {
    return path_of("%s/snapshots", data_dir_filter(data, filter).text);
}

Path data_dir_saved(const DataDir *data, const char *filter, const char *snapshot) {
    return path_of("%s/%s" SNAPSHOT_SUFFIX, data_dir_saved_folder(data, filter).text, snapshot);
}

// If the move cannot be made durable it is undone, so that an error means that nothing changed.
static Status move_folder(DataDir *data, const Path *from, const Path *to, const Path *filter,
                          Error *error) {
    TRY(data_dir_check(data, error));
    TRY(path_rename(data->system, from->text, to->text, error));
    const Status status = path_sync_parent(data->system, filter->text, error);
    if (status != STATUS_OK) {
        path_rename(data->system, to->text, from->text, &(Error){0});
    }
    return status;
}

Status data_dir_add_filter(DataDir *data, const char *filter, const Path *staging, Error *error) {
    const Path folder = data_dir_filter(data, filter);
    return move_folder(data, staging, &folder, &folder, error);
}

Status data_dir_remove_filter(DataDir *data, const char *filter, Error *error) {
    const Path folder = data_dir_filter(data, filter);
    const Path doomed = data_dir_temporary(data);
    TRY(move_folder(data, &folder, &doomed, &folder, error));
    // The next start removes whatever this cannot.
    path_remove_tree(data->system, doomed.text, &(Error){0});
    return STATUS_OK;
}

Status data_dir_set_aside(DataDir *data, const char *filter, const char *path, int64_t now_ms,
                          Path *folder, Error *error) {
    *folder = path_of("%s/damaged/%s-%" PRId64, data->root.text, filter, now_ms);
    const Path target = path_of("%s%s", folder->text, strrchr(path, '/'));
    TRY(data_dir_check(data, error));
    TRY(directory_make(data->system, folder->text, error));
    TRY(path_rename(data->system, path, target.text, error));
    TRY(path_sync_parent(data->system, target.text, error));
    return path_sync_parent(data->system, path, error);
}

Path numbered_path(const Path *folder, uint64_t number, const char *suffix) {
    return path_of("%s/%08" PRIu64 "%s", folder->text, number, suffix);
}

uint64_t numbered_name(const char *name, const char *suffix) {
    const size_t digits = strspn(name, "0123456789");
    return digits >= 8 && digits <= 18 && strcmp(name + digits, suffix) == 0
               ? strtoull(name, NULL, 10)
               : 0;
}

uint64_t highest_number(const Buffer *names, const char *suffix, uint64_t most) {
    uint64_t highest = 0;
    for (const char *name = NULL; (name = directory_next(names, name));) {
        const uint64_t number = numbered_name(name, suffix);
        if (number > highest && number <= most) {
            highest = number;
        }
    }
    return highest;
}
