// From a snapshot to partitions: all layers are read side by side, a shard at a time.
//
// A snapshot has counts only for the whole, so they are shared out. The totals stay exact,
// but for the load of a rotating filter.
#include <stdlib.h>

#include "base/macros.h"
#include "base/units.h"
#include "engines/bloom/partitions.h"
#include "engines/bloom/stored_bits.h"

// How far one layer has been read.
typedef struct {
    uint64_t offset;
    uint64_t unread_lines;
    Line *window; // Holds the present shard, from `first` on, and the rest of its last block.
    uint64_t first;
    uint64_t end;
    uint64_t inserted_left; // Of the header's totals, what is still to be shared out.
    uint64_t bits_left;
} Cursor;

typedef struct {
    const StoredEngine *stored;
    StoredHeader whole;
    uint32_t bits;
    EngineConfig config; // Of each partition.
    Cursor cursors[MAX_LAYERS];
    TaggedHash *forgotten; // In the order of their partitions.
    size_t forgotten_count;
    size_t forgotten_done;
} Split;

// A Bloom array cannot be divided once it is made, so the shards that it has are the partitions.
static Status find_bits(Split *split, Error *error) {
    const EngineSpec *spec = split->stored->spec;
    const StoredHeader *whole = &split->whole;
    if (spec->kind == ENGINE_SHARDED || whole->layer_count == 0) {
        const Status status = bloom_partition_ops.choose_bits(spec, &split->bits, error);
        return status == STATUS_OK
                   ? STATUS_OK
                   : error_wrap(error, STATUS_FAILED_PRECONDITION,
                                "this filter cannot move to a cluster, and must be made anew");
    }
    EngineStats stats;
    TRY(bloom_describe_stored(split->stored, &stats, error));
    split->bits = whole->layers[0].geometry.shard_bits;
    bool fits = split->bits <= PARTITION_MAX_BITS &&
                (stats.memory_bytes - stats.forgotten_bytes) >> split->bits <= PARTITION_MAX_BYTES;
    for (size_t i = 0; i < whole->layer_count; i++) {
        fits = fits && whole->layers[i].geometry.shard_bits == split->bits;
    }
    if (!fits) {
        return error_set(error, STATUS_FAILED_PRECONDITION,
                         "this %s filter's arrays cannot be divided into keys of at most %s. For a "
                         "filter that is to move to a cluster, choose engine = sharded",
                         engine_kind_name(spec->kind), format_bytes(PARTITION_MAX_BYTES).text);
    }
    return STATUS_OK;
}

static int compare_forgotten(const void *left, const void *right) {
    const uint64_t a = ((const TaggedHash *)left)->hash.high;
    const uint64_t b = ((const TaggedHash *)right)->hash.high;
    return (a > b) - (a < b);
}

static Status sort_forgotten(Split *split, Forgotten *forgotten, Error *error) {
    TRY(forgotten_read(split->stored, split->whole.forgotten_count, forgotten, error));
    const HashSet *set = &forgotten->sets[0];
    split->forgotten = malloc((set->count + 1) * sizeof(TaggedHash));
    if (!split->forgotten) {
        return error_no_memory(error);
    }
    split->forgotten_count = set->count;
    for (size_t i = 0; i < set->count; i++) {
        split->forgotten[i] = hash_set_at(set, i);
    }
    qsort(split->forgotten, set->count, sizeof(TaggedHash), compare_forgotten);
    return STATUS_OK;
}

// Reads all of the blocks once, which also verifies them.
static Status find_layers(Split *split, Error *error) {
    BlockReader *reader = split->stored->blocks;
    for (size_t i = 0; i < split->whole.layer_count; i++) {
        const BloomHeader *layer = &split->whole.layers[i];
        const uint64_t lines = geometry_lines(layer->geometry);
        const uint64_t room = layer->geometry.lines_per_shard + MIN(lines, BLOCK_LINES);
        split->cursors[i] = (Cursor){.offset = reader->offset,
                                     .unread_lines = lines,
                                     .window = aligned_alloc(sizeof(Line), room * sizeof(Line)),
                                     .inserted_left = layer->inserted,
                                     .bits_left = layer->bits_set};
        if (!split->cursors[i].window) {
            return error_no_memory(error);
        }
        TRY(bits_read(reader, NULL, lines, error));
    }
    const Stripes one = {0};
    Forgotten forgotten;
    forgotten_init(&forgotten, &one, split->config.allocator);
    const Status status = sort_forgotten(split, &forgotten, error);
    forgotten_clear(&forgotten);
    return status;
}

// Makes the window hold `lines` lines from `first` on.
static Status read_shard(BlockReader *reader, Cursor *cursor, uint64_t lines, Error *error) {
    const uint64_t present = cursor->end - cursor->first;
    if (present >= lines) {
        return STATUS_OK;
    }
    memmove(cursor->window, cursor->window + cursor->first, present * sizeof(Line));
    const uint64_t more = MIN(roundup(lines - present, BLOCK_LINES), cursor->unread_lines);
    memset(cursor->window + present, 0, more * sizeof(Line));
    reader->offset = cursor->offset;
    TRY(bits_read(reader, cursor->window + present, more, error));
    cursor->offset = reader->offset;
    cursor->unread_lines -= more;
    cursor->first = 0;
    cursor->end = present + more;
    return STATUS_OK;
}

// The present shard as an array of its own, with insertions in proportion to its bits.
static BloomHeader shard_header(const BloomHeader *layer, Cursor *cursor) {
    BloomHeader shard = *layer;
    shard.geometry.shard_bits = 0;
    shard.capacity = MAX(layer->capacity >> layer->geometry.shard_bits, 1);
    shard.bits_set = 0;
    const uint64_t *words = (const uint64_t *)(cursor->window + cursor->first);
    for (size_t i = 0; i < shard.geometry.lines_per_shard * WORDS_PER_LINE; i++) {
        shard.bits_set += (uint64_t)__builtin_popcountll(words[i]);
    }
    const uint64_t bits = MIN(shard.bits_set, cursor->bits_left);
    shard.inserted =
        bits > 0 ? (uint64_t)((__uint128_t)cursor->inserted_left * bits / cursor->bits_left) : 0;
    cursor->inserted_left -= shard.inserted;
    cursor->bits_left -= bits;
    return shard;
}

// An array that holds more than its capacity saturates its partition, which sharing out must not
// do.
static void leave_room(const Split *split, const BloomHeader *layer, BloomHeader *shard) {
    const EngineSpec share = split->config.spec;
    if (share.kind == ENGINE_MEMORY) {
        shard->capacity = share.capacity;
    } else if (share.kind == ENGINE_ROTATING && layer->inserted <= layer->capacity) {
        shard->inserted = MIN(shard->inserted, shard->capacity);
    }
}

// Gives the partition's layers, and where the bits of each lie.
static Status next_layers(Split *split, StoredHeader *header, const Line **bits, Error *error) {
    const StoredHeader *whole = &split->whole;
    const bool rotates = split->stored->spec->kind == ENGINE_ROTATING;
    header->layer_count = 0;
    for (size_t i = 0; i < whole->layer_count; i++) {
        Cursor *cursor = &split->cursors[i];
        const uint64_t lines = whole->layers[i].geometry.lines_per_shard;
        TRY(read_shard(split->stored->blocks, cursor, lines, error));
        BloomHeader shard = shard_header(&whole->layers[i], cursor);
        leave_room(split, &whole->layers[i], &shard);
        if (shard.bits_set > 0 || !rotates) {
            bits[header->layer_count] = cursor->window + cursor->first;
            header->layers[header->layer_count++] = shard;
        }
        cursor->first += lines;
    }
    // Layers that only other partitions had grown.
    while (header->layer_count > 1 && header->layers[header->layer_count - 1].bits_set == 0) {
        header->layer_count--;
    }
    return STATUS_OK;
}

static bool take_counts_and_forgotten(Split *split, size_t partition, BloomEngine *engine) {
    for (size_t age = 0; age <= engine->spec.slices; age++) {
        engine->seen_by_age[age] =
            partition_share(split->whole.seen_by_age[age], partition, split->bits);
    }
    for (; split->forgotten_done < split->forgotten_count; split->forgotten_done++) {
        const TaggedHash *next = &split->forgotten[split->forgotten_done];
        if (shard_of(next->hash, split->bits) != partition) {
            break;
        }
        if (!forgotten_insert(&engine->forgotten, *next)) {
            return false;
        }
    }
    forgotten_publish(&engine->forgotten);
    return true;
}

static Status make_partition(Split *split, size_t partition, EngineSink *sink, Error *error) {
    StoredHeader header;
    const Line *bits[MAX_LAYERS];
    TRY(next_layers(split, &header, bits, error));
    const size_t layer_count = header.layer_count;
    close_earlier_layers(&header);
    BloomEngine *engine =
        bloom_engine_create(&split->config, true, split->stored->slice, header.layers, layer_count);
    if (!engine) {
        return error_no_memory(error);
    }
    for (size_t i = 0; i < layer_count; i++) {
        memcpy(layers_at(engine->layers, i)->array.lines, bits[i],
               geometry_bytes(header.layers[i].geometry));
    }
    if (!take_counts_and_forgotten(split, partition, engine)) {
        bloom_ops.destroy(&engine->base);
        return error_no_memory(error);
    }
    return sink->take(sink, &engine->base, error);
}

static Status run_split(Split *split, EngineSink *sink, Error *error) {
    TRY(stored_header_decode(split->stored, &split->whole, error));
    TRY(find_bits(split, error));
    split->config.spec = bloom_partition_ops.partition_spec(split->stored->spec, split->bits);
    TRY(find_layers(split, error));
    TRY(sink->begin(sink, split->bits, error));
    for (size_t partition = 0; partition < (size_t)1 << split->bits; partition++) {
        TRY(make_partition(split, partition, sink, error));
    }
    return STATUS_OK;
}

Status bloom_split(const StoredEngine *stored, Allocator *allocator, EngineSink *sink,
                   Error *error) {
    Split split = {.stored = stored, .config.allocator = allocator};
    const Status status = run_split(&split, sink, error);
    for (size_t i = 0; i < COUNT_OF(split.cursors); i++) {
        free(split.cursors[i].window);
    }
    free(split.forgotten);
    return status;
}
