// The file of a filter's counts of hosts: a header with their checksum, and then the counts.
#include "uniqfilter/hosts_file.h"

#include "persist/format.h"

#define MAGIC "ALRDHOST"

enum {
    CHECKSUM_AT = PRELUDE_BYTES, // Of the counts, which follow the header.
    HEADER_BYTES = CHECKSUM_AT + 2 * sizeof(uint64_t),
    FILE_MAX_BYTES = 128 * 1024,
    SAVE_INTERVAL_MS = 10 * 1000,
};

static Status write_file(const HostsFile *hosts, Slice counts, File *file, Error *error) {
    DataDir *data = hosts->data;
    char header[HEADER_BYTES];
    store_u64(header + CHECKSUM_AT, checksum_of(counts.data, counts.size, hosts->incarnation));
    header_seal(header, sizeof header, MAGIC, FORMAT_PLAIN);
    TRY(data_dir_check(data, error));
    TRY(data_dir_create_temporary(data, file, error));
    TRY(file_write(file, 0, (Slice){header, sizeof header}, error));
    TRY(file_write(file, sizeof header, counts, error));
    TRY(path_rename(data->system, file->path.text, hosts->path.text, error));
    file_close(file);
    return STATUS_OK;
}

void hosts_file_save(const HostsFile *hosts, HostCounter *counter, bool is_urgent) {
    const int64_t now_ms = clock_monotonic_ms(hosts->clock);
    if (!is_urgent && now_ms - counter->saved_ms < SAVE_INTERVAL_MS) {
        return;
    }
    Buffer counts = {0};
    File file = {0};
    host_counter_save(counter, &counts);
    if (counts.size > 0 && !counts.failed) {
        counter->saved_ms = now_ms;
        if (write_file(hosts, buffer_slice(&counts), &file, &(Error){0}) != STATUS_OK) {
            file_discard(&file);
            counter->is_unsaved = true;
        }
    }
    buffer_free(&counts);
}

static bool read_counts(const File *file, uint64_t incarnation, Buffer *counts) {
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
           checksum_of(counts->data, counts->size, incarnation) == load_u64(header + CHECKSUM_AT);
}

void hosts_file_load(const HostsFile *hosts, HostCounter *counter, const Definition *definition) {
    Buffer counts = {0};
    File file = {0};
    if (file_open(hosts->data->system, hosts->path.text, OPEN_READ, &file, &(Error){0}) ==
            STATUS_OK &&
        read_counts(&file, hosts->incarnation, &counts)) {
        host_counter_load(counter, definition, hosts->clock,
                          &(Decoder){.rest = buffer_slice(&counts)});
    }
    file_close(&file);
    buffer_free(&counts);
}
