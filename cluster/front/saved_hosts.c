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
static Status take_file(ClusterOp *op, const Path *folder, const char *name, Error *error) {
    const Status found = cluster_op_find(op, slice_of(name), false, error);
    if (found != STATUS_OK) {
        const bool is_unwanted = found == STATUS_NOT_FOUND || found == STATUS_INVALID_ARGUMENT;
        return is_unwanted ? STATUS_OK : found;
    }
    FrontEnd *front = op->front;
    const HostsFile file = file_at(front, data_dir_temporary(&front->data), op->filter);
    TRY(path_rename(front->data.system, path_in(folder, name).text, file.path.text, error));
    hosts_file_load(&file, &op->filter->hosts, op->filter->definition);
    path_remove(front->data.system, file.path.text, &(Error){0});
    return STATUS_OK;
}

// Adds the counts in a front end's folder to this one's, and removes the folder. Those that it
// cannot take stay for a later try.
static Status take_folder(FrontEnd *front, unsigned number, Error *error) {
    const Path folder = data_dir_hosts(&front->data, number);
    ClusterOp op;
    Buffer names = {0};
    TRY(cluster_op_begin(&front->base, &op, error));
    Status status = directory_list(front->data.system, folder.text, &names, error);
    for (const char *name = NULL;
         status != STATUS_UNAVAILABLE && (name = directory_next(&names, name));) {
        const Status taken = take_file(&op, &folder, name, error);
        status = taken == STATUS_OK ? status : taken;
    }
    buffer_free(&names);
    TRY(cluster_op_end(&op, status));
    return path_remove_tree(front->data.system, folder.text, error);
}

// Returns whether it found any.
static bool take_from_stopped(FrontEnd *front) {
    const DataDir *data = &front->data;
    bool is_found = false;
    Buffer names = {0};
    Error error;
    directory_list(data->system, data->root.text, &names, &error);
    for (const char *name = NULL; (name = directory_next(&names, name));) {
        const unsigned number = data_dir_hosts_number(name);
        const Path lock_path = data_dir_shared_lock(data, number);
        File lock = {0};
        // A new lock file would not show whether the front end is running.
        if (number != 0 && number != data->number && path_exists(data->system, lock_path.text) &&
            file_open(data->system, lock_path.text, OPEN_LOCK, &lock, &error) == STATUS_OK) {
            take_folder(front, number, &error);
            is_found = true;
        }
        file_close(&lock);
    }
    buffer_free(&names);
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

// Saving would overwrite what is in its own folder, so that is taken first.
static void take_and_save(void *context) {
    FrontEnd *front = context;
    const bool is_first = !front->may_save_hosts;
    if (is_first && take_folder(front, front->data.number, &(Error){0}) == STATUS_UNAVAILABLE) {
        return;
    }
    front->may_save_hosts = true;
    save(front, take_from_stopped(front) || is_first);
}

Status saved_hosts_start(FrontEnd *front, Error *error) {
    if (!front->base.data) {
        return STATUS_OK;
    }
    take_and_save(front);
    return ticker_start(&front->hosts_saver, PERIOD_MS, take_and_save, front, error);
}

void saved_hosts_stop(FrontEnd *front) {
    ticker_stop(&front->hosts_saver);
    if (front->may_save_hosts) {
        save(front, true);
    }
}
