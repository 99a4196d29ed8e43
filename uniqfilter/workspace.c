// Turns a batch's inputs into keys and hashes.
#include "uniqfilter/workspace.h"

#include <stdlib.h>

#include "base/macros.h"
#include "base/units.h"

Workspace *workspace_create(void) {
    Workspace *workspace = calloc(1, sizeof *workspace);
    if (workspace && !(workspace->scratch = canon_scratch_create())) {
        free(workspace);
        return NULL;
    }
    return workspace;
}

void workspace_destroy(Workspace *workspace) {
    if (workspace) {
        canon_scratch_destroy(workspace->scratch);
        arena_free(&workspace->arena);
        arena_free(&workspace->group_keys);
        buffer_free(&workspace->key_lines);
        buffer_free(&workspace->frame);
        links_free(&workspace->links);
        free(workspace);
    }
}

Status batch_check(const Batch *batch, Error *error) {
    if (batch->count > BATCH_MAX_URIS) {
        return error_set(error, STATUS_RESOURCE_EXHAUSTED,
                         "the batch has %s URIs, and the limit is %s",
                         format_count(batch->count).text, format_count(BATCH_MAX_URIS).text);
    }
    if (batch->request_id.size > BATCH_MAX_REQUEST_ID_BYTES) {
        return error_set(error, STATUS_INVALID_ARGUMENT,
                         "request_id has %zu bytes, and the limit is %d", batch->request_id.size,
                         BATCH_MAX_REQUEST_ID_BYTES);
    }
    return STATUS_OK;
}

static Status begin_batch(Workspace *workspace, size_t count, Error *error) {
    arena_reset(&workspace->arena);
    buffer_reset(&workspace->key_lines);
    workspace->hashes = arena_allocate(&workspace->arena, count * sizeof(Hash));
    workspace->rejections = arena_allocate(&workspace->arena, count * sizeof(Rejection));
    workspace->verdicts = arena_allocate(&workspace->arena, count);
    workspace->hash_count = 0;
    workspace->rejection_count = 0;
    workspace->rejected_digest = 0;
    workspace->pattern_limit_hits = 0;
    return workspace->hashes && workspace->rejections && workspace->verdicts
               ? STATUS_OK
               : error_no_memory(error);
}

static bool is_valid_key(Slice key) {
    return key.size > 0 && key.size <= CANON_MAX_URI_BYTES;
}

static Status check_key(Slice key, CanonResult *result) {
    if (!is_valid_key(key)) {
        result->reason = key.size == 0 ? "empty key" : "key longer than the limit of 64 KiB";
        return STATUS_INVALID_ARGUMENT;
    }
    result->key = key;
    return STATUS_OK;
}

static BitSet find_valid_keys(const Slice *keys, size_t count) {
    BitSet valid = 0;
    for (size_t i = 0; i < count; i++) {
        valid |= bit_set_if(is_valid_key(keys[i]), i);
    }
    return valid;
}

// Records a rejection, and then returns INVALID_ARGUMENT. `host` is NULL unless the pre-check has
// found the input plain.
static inline Status key_of(Workspace *workspace, const Definition *definition, const Batch *batch,
                            size_t index, const PlainHost *host, CanonResult *result) {
    const Canonicalizer *canonicalizer = definition->canonicalizer;
    const Slice input = batch->inputs[index];
    *result = (CanonResult){0};
    const Status status =
        batch->are_keys ? check_key(input, result)
        : host          ? canonicalize_plain(canonicalizer, workspace->scratch, input, host, result)
                        : canonicalize_uri(canonicalizer, workspace->scratch, input, result);
    if (status == STATUS_INVALID_ARGUMENT) {
        workspace->rejections[workspace->rejection_count++] =
            (Rejection){(uint32_t)index, result->reason};
        workspace->rejected_digest = hash_of(input, workspace->rejected_digest + index).low;
    }
    workspace->pattern_limit_hits += result->hit_limit;
    return status;
}

// A raw key may hold line breaks, which must not pass for the end of its line.
static void append_key_line(Buffer *lines, Slice key) {
    size_t start = 0;
    for (size_t i = 0; i < key.size; i++) {
        if (key.data[i] == '\n' || key.data[i] == '\r') {
            buffer_append(lines, key.data + start, i - start);
            buffer_append(lines, key.data[i] == '\n' ? "%0A" : "%0D", 3);
            start = i + 1;
        }
    }
    buffer_append(lines, key.data + start, key.size - start);
    buffer_append(lines, "\n", 1);
}

// The keys of the valid inputs among up to BIT_SET_SIZE.
typedef struct {
    size_t count;
    Slice keys[BIT_SET_SIZE];
    BitSet reseeded; // Those that are hashed with a seed other than the filter's.
    uint64_t seeds[BIT_SET_SIZE];
} KeyGroup;

static void choose_seed(const Definition *definition, const CanonResult *result, size_t place,
                        KeyGroup *group) {
    const uint64_t usual = definition->spec.hash_seed;
    // Otherwise removing the rule would make the URL that is spelled like this key SEEN.
    uint64_t seed = result->is_unsettled ? ~usual : usual;
    if (definition->sites) {
        seed += site_table_salt_if_moved(definition->sites, result->profile_key, result->key);
    }
    group->seeds[place] = seed;
    group->reseeded |= bit_set_if(seed != usual, place);
}

// Most inputs are their own keys, and stay where they lie. Returns false when out of memory.
static bool find_keys(Workspace *workspace, const Definition *definition, const Batch *batch,
                      size_t first, KeyGroup *group) {
    const Slice *inputs = batch->inputs + first;
    const size_t count = MIN(batch->count - first, (size_t)BIT_SET_SIZE);
    Precheck precheck;
    precheck.plain = 0;
    const BitSet own_keys = batch->are_keys ? find_valid_keys(inputs, count)
                                            : canonicalize_precheck(definition->canonicalizer,
                                                                    inputs, count, &precheck);
    memcpy(group->keys, inputs, count * sizeof *inputs);
    group->count = count;
    group->reseeded = 0;
    arena_reset(&workspace->group_keys);
    for (BitSet left = bit_set_below(count) & ~own_keys; left != 0;) {
        const size_t i = bit_set_take(&left);
        const size_t place = i - (count - group->count); // Rejected inputs leave no gap.
        Slice *key = &group->keys[place];
        CanonResult result;
        const PlainHost *host = precheck.plain >> i & 1 ? &precheck.hosts[i] : NULL;
        const Status status = key_of(workspace, definition, batch, first + i, host, &result);
        *key = result.key;
        if (status == STATUS_INVALID_ARGUMENT) {
            memmove(key, key + 1, (--group->count - place) * sizeof *key);
        } else if (status != STATUS_OK ||
                   (key->data != inputs[i].data &&
                    !(key->data = arena_copy(&workspace->group_keys, *key)))) {
            return false;
        } else if (result.profile_key.data) {
            choose_seed(definition, &result, place, group);
        }
    }
    return true;
}

static void hash_keys(const Definition *definition, const KeyGroup *group, Hash *hashes) {
    hash_each(group->keys, group->count, definition->spec.hash_seed, hashes);
    for (BitSet left = group->reseeded; left != 0;) {
        const size_t i = bit_set_take(&left);
        hashes[i] = hash_of(group->keys[i], group->seeds[i]);
    }
    if (definition->sites) {
        site_table_rehash(definition->sites, group->keys, group->count, hashes);
    }
}

Status workspace_hash(Workspace *workspace, const Definition *definition, const Batch *batch,
                      bool wants_key_lines, Error *error) {
    TRY(begin_batch(workspace, batch->count, error));
    for (size_t first = 0; first < batch->count; first += BIT_SET_SIZE) {
        KeyGroup group;
        if (!find_keys(workspace, definition, batch, first, &group)) {
            return error_no_memory(error);
        }
        hash_keys(definition, &group, workspace->hashes + workspace->hash_count);
        workspace->hash_count += group.count;
        for (size_t i = 0; wants_key_lines && i < group.count; i++) {
            append_key_line(&workspace->key_lines, group.keys[i]);
        }
    }
    return workspace->key_lines.failed ? error_no_memory(error) : STATUS_OK;
}

// Stored with each cached reply, and so part of the file formats.
uint64_t workspace_digest(const Workspace *workspace, Operation operation, const Batch *batch) {
    const Slice hashes = {(const char *)workspace->hashes, workspace->hash_count * sizeof(Hash)};
    const Slice times = {(const char *)batch->times, batch->time_count * sizeof *batch->times};
    const bool is_timed = times.size > 0 || batch->max_age_seconds > 0;
    const uint64_t seed = is_timed ? hash_of(times, batch->max_age_seconds).low : 0;
    return hash_of(hashes, seed).low + workspace->rejected_digest + 2 * (uint64_t)operation +
           batch->are_keys;
}

void workspace_answer(Workspace *workspace, Answer *answer) {
    uint8_t *verdicts = workspace->verdicts;
    size_t end = workspace->hash_count;
    for (size_t before = workspace->rejection_count; before-- > 0;) {
        const size_t index = workspace->rejections[before].index;
        const size_t start = index - before;
        memmove(verdicts + index + 1, verdicts + start, end - start);
        verdicts[index] = VERDICT_INVALID;
        end = start;
    }
    answer->verdicts = verdicts;
    answer->rejections = workspace->rejections;
    answer->rejection_count = workspace->rejection_count;
}

Status workspace_keys(Workspace *workspace, const Definition *definition, const Batch *batch,
                      CanonicalKeys *keys, Error *error) {
    TRY(begin_batch(workspace, batch->count, error));
    Slice *copies = arena_allocate(&workspace->arena, batch->count * sizeof *copies);
    if (!copies) {
        return error_no_memory(error);
    }
    for (size_t i = 0; i < batch->count; i++) {
        CanonResult result;
        const Status status = key_of(workspace, definition, batch, i, NULL, &result);
        copies[i] = (Slice){0};
        if (status == STATUS_OK) {
            copies[i] = (Slice){arena_copy(&workspace->arena, result.key), result.key.size};
        }
        if (!copies[i].data && status != STATUS_INVALID_ARGUMENT) {
            return error_no_memory(error);
        }
    }
    *keys = (CanonicalKeys){copies, workspace->rejections, workspace->rejection_count};
    return STATUS_OK;
}
