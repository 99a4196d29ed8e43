// Keeps a filter's counts of hosts in a file. They are only estimates, so the file is never synced,
// and one that cannot be read or written is no reason to fail.
#include "persist/format.h"
#include "uniqfilter/local/filter.h"

#define MAGIC "ALRDHOST"

enum {
    CHECKSUM_AT = PRELUDE_BYTES, // Of the counts, which follow the header.
    HEADER_BYTES = CHECKSUM_AT + 2 * sizeof(uint64_t),
    FILE_MAX_BYTES = 128 * 1024,
    SAVE_INTERVAL_MS = 10 * 1000,
};

static Path hosts_path(const Filter *filter) {
    return path_of("%s/hosts", data_dir_filter(filter->environment->data, filter->name).text);
}

static Status write_file(const Filter *filter, Slice counts, File *file, Error *error) {
    DataDir *data = filter->environment->data;
    char header[HEADER_BYTES];
    store_u64(header + CHECKSUM_AT, checksum_of(counts.data, counts.size, 0));
    header_seal(header, sizeof header, MAGIC, FORMAT_PLAIN);
    TRY(data_dir_check(data, error));
    TRY(data_dir_create_temporary(data, file, error));
    TRY(file_write(file, 0, (Slice){header, sizeof header}, error));
    TRY(file_write(file, sizeof header, counts, error));
    TRY(path_rename(data->system, file->path.text, hosts_path(filter).text, error));
    file_close(file);
    return STATUS_OK;
}

void filter_save_hosts(Filter *filter, bool is_last) {
    Clock *clock = filter->environment->options.clock;
    const int64_t now_ms = clock_monotonic_ms(clock);
    Error error;
    if ((!is_last && now_ms - filter->hosts_saved_ms < SAVE_INTERVAL_MS) ||
        filter_check_served(filter, &error) != STATUS_OK) {
        return;
    }
    Buffer counts = {0};
    File file = {0};
    host_counter_save(&filter->hosts, clock, &counts);
    if (counts.size > 0 && !counts.failed) {
        filter->hosts_saved_ms = now_ms;
        if (write_file(filter, buffer_slice(&counts), &file, &error) != STATUS_OK) {
            file_discard(&file);
        }
    }
    buffer_free(&counts);
}

static bool read_counts(const File *file, Buffer *counts) {
    char header[HEADER_BYTES];
    uint64_t size;
    Error error;
    if (header_read(file, header, sizeof header, MAGIC, "list of hosts", &error) != STATUS_OK ||
        file_size(file, &size, &error) != STATUS_OK || size > FILE_MAX_BYTES ||
        !buffer_reserve(counts, size)) {
        return false;
    }
    counts->size = size - sizeof header;
    return file_read(file, sizeof header, counts->data, counts->size, &error) == STATUS_OK &&
           checksum_of(counts->data, counts->size, 0) == load_u64(header + CHECKSUM_AT);
}

void filter_load_hosts(Filter *filter) {
    const Environment *environment = filter->environment;
    Buffer counts = {0};
    File file = {0};
    if (file_open(environment->data->system, hosts_path(filter).text, OPEN_READ, &file,
                  &(Error){0}) == STATUS_OK &&
        read_counts(&file, &counts)) {
        host_counter_load(&filter->hosts, filter->definition, environment->options.clock,
                          &(Decoder){.rest = buffer_slice(&counts)});
    }
    file_close(&file);
    buffer_free(&counts);
}
