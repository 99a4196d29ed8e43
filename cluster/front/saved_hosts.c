// Keeps a front end's counts of hosts in its data directory, since the nodes see only hashes.
//
// A front end may restart under another name, address and lock number, so it cannot tell which
// counts were its own. It takes those of all that have stopped, which keeps the cluster's sum
// right.
#include "cluster/front/front_end.h"
#include "uniqfilter/hosts_file.h"

enum { SAVE_PERIOD_MS = 1000 };

static HostsFile file_of(FrontEnd *front, unsigned number, const SharedFilter *filter) {
    const Incarnation *incarnation = &filter->incarnation;
    return (HostsFile){
        &front->data,
        path_of("%s/%s", data_dir_hosts(&front->data, number).text, incarnation->filter.text),
        incarnation->id, front->base.clock};
}

static void remove_dropped(FrontEnd *front, const Path *folder) {
    FileSystem *system = front->data.system;
    Buffer names = {0};
    if (directory_list(system, folder->text, &names, &(Error){0}) == STATUS_OK) {
        for (const char *name = NULL; (name = directory_next(&names, name));) {
            SharedFilter *filter = recall_filter(front, name);
            if (!filter) {
                path_remove(system, path_of("%s/%s", folder->text, name).text, &(Error){0});
            }
            shared_filter_release(filter);
        }
    }
    buffer_free(&names);
}

static void save(FrontEnd *front, bool is_urgent) {
    const unsigned number = front->data.number;
    SharedFilter *filters[REGISTRY_MAX_FILTERS];
    for (size_t i = recall_all_filters(front, filters); i-- > 0;) {
        const HostsFile file = file_of(front, number, filters[i]);
        hosts_file_save(&file, &filters[i]->hosts, is_urgent);
        shared_filter_release(filters[i]);
    }
    const Path folder = data_dir_hosts(&front->data, number);
    remove_dropped(front, &folder);
}

static void save_due(void *front) {
    save(front, false);
}

static void load(FrontEnd *front, unsigned number) {
    SharedFilter *filters[REGISTRY_MAX_FILTERS];
    for (size_t i = recall_all_filters(front, filters); i-- > 0;) {
        const HostsFile file = file_of(front, number, filters[i]);
        hosts_file_load(&file, &filters[i]->hosts, filters[i]->definition);
        shared_filter_release(filters[i]);
    }
}

static void take_over_stopped(FrontEnd *front) {
    DataDir *data = &front->data;
    Status status = STATUS_OK;
    for (unsigned number = 1; status != STATUS_NOT_FOUND; number++) {
        File lock = {0};
        status = data_dir_lock_stopped(data, number, &lock);
        if (status == STATUS_OK) {
            load(front, number);
            path_remove_tree(data->system, data_dir_hosts(data, number).text, &(Error){0});
        }
        file_close(&lock);
    }
}

Status saved_hosts_start(FrontEnd *front, Error *error) {
    DataDir *data = front->base.data;
    if (!data) {
        return STATUS_OK;
    }
    directory_make(data->system, data_dir_hosts(data, data->number).text, &(Error){0});
    load(front, data->number);
    take_over_stopped(front);
    save(front, true);
    return ticker_start(&front->hosts_saver, SAVE_PERIOD_MS, save_due, front, error);
}

void saved_hosts_stop(FrontEnd *front) {
    if (front->hosts_saver.is_started) {
        ticker_stop(&front->hosts_saver);
        save(front, true);
    }
}
