// Keeps a front end's counts of hosts in its data directory, since the nodes see only hashes.
//
// A front end may come back under another name, address and lock number, or not at all. So its
// counts go to whichever one first finds its lock free, which keeps the cluster's sum right.
#include "cluster/front/front_end.h"
#include "uniqfilter/hosts_file.h"

enum { PERIOD_MS = 1000 };

static Path path_in(const Path *folder, const char *name) {
    return path_of("%s/%s", folder->text, name);
}

static HostsFile file_at(FrontEnd *front, Path path, const SharedFilter *filter) {
    return (HostsFile){&front->data, path, filter->incarnation.id, front->base.clock};
}

// The file is moved away first, so that no failure or kill can have it counted twice.
static void take_file(FrontEnd *front, Path path, SharedFilter *filter) {
    FileSystem *system = front->data.system;
    const HostsFile file = file_at(front, data_dir_temporary(&front->data), filter);
    if (path_rename(system, path.text, file.path.text, &(Error){0}) == STATUS_OK) {
        hosts_file_load(&file, &filter->hosts, filter->definition);
        path_remove(system, file.path.text, &(Error){0});
    }
}

// Adds the counts in a front end's folder to this one's, and removes the folder. While the catalog
// is out of reach, it leaves them for a later try.
static Status take_folder(FrontEnd *front, const Path *folder, Error *error) {
    ClusterOp op;
    Buffer names = {0};
    TRY(cluster_op_begin(&front->base, &op, error));
    Status status = directory_list(front->data.system, folder->text, &names, error);
    for (const char *name = NULL; status == STATUS_OK && (name = directory_next(&names, name));) {
        const Status found = cluster_op_find(&op, slice_of(name), false, error);
        if (found == STATUS_OK) {
            take_file(front, path_in(folder, name), op.filter);
        } else if (found == STATUS_UNAVAILABLE) {
            status = found;
        }
    }
    buffer_free(&names);
    TRY(cluster_op_end(&op, status));
    return path_remove_tree(front->data.system, folder->text, error);
}

// Returns whether it found any.
static bool take_from_stopped(FrontEnd *front) {
    const DataDir *data = &front->data;
    bool is_found = false;
    for (unsigned number = 1; number <= DATA_DIR_MAX_FRONT_ENDS; number++) {
        const Path lock_path = data_dir_shared_lock(data, number);
        const Path folder = data_dir_hosts(data, number);
        if (!path_exists(data->system, lock_path.text)) {
            break;
        }
        File lock = {0};
        Error error;
        if (number != data->number && path_exists(data->system, folder.text) &&
            file_open(data->system, lock_path.text, OPEN_LOCK, &lock, &error) == STATUS_OK) {
            is_found |= take_folder(front, &folder, &error) == STATUS_OK;
        }
        file_close(&lock);
    }
    return is_found;
}

// Makes the folder if it is missing, and removes the files of filters that have been dropped.
static void tidy(FrontEnd *front, const Path *folder) {
    FileSystem *system = front->data.system;
    Buffer names = {0};
    Error error;
    const Status status = directory_list(system, folder->text, &names, &error);
    if (status == STATUS_NOT_FOUND) {
        directory_make(system, folder->text, &error);
    }
    for (const char *name = NULL; status == STATUS_OK && (name = directory_next(&names, name));) {
        SharedFilter *filter = recall_filter(front, name);
        if (!filter) {
            path_remove(system, path_in(folder, name).text, &error);
        }
        shared_filter_release(filter);
    }
    buffer_free(&names);
}

static void save(FrontEnd *front, bool is_urgent) {
    const Path folder = data_dir_hosts(&front->data, front->data.number);
    tidy(front, &folder);
    SharedFilter *filters[REGISTRY_MAX_FILTERS];
    for (size_t i = recall_all_filters(front, filters); i-- > 0;) {
        SharedFilter *filter = filters[i];
        const HostsFile file =
            file_at(front, path_in(&folder, filter->incarnation.filter.text), filter);
        hosts_file_save(&file, &filter->hosts, is_urgent);
        shared_filter_release(filter);
    }
}

static void take_and_save(void *front) {
    save(front, take_from_stopped(front));
}

Status saved_hosts_start(FrontEnd *front, Error *error) {
    if (!front->base.data) {
        return STATUS_OK;
    }
    const Path own = data_dir_hosts(&front->data, front->data.number);
    take_folder(front, &own, &(Error){0});
    take_from_stopped(front);
    save(front, true);
    return ticker_start(&front->hosts_saver, PERIOD_MS, take_and_save, front, error);
}

void saved_hosts_stop(FrontEnd *front) {
    if (front->hosts_saver.is_started) {
        ticker_stop(&front->hosts_saver);
        save(front, true);
    }
}
