// The stored form of an array's bits.
//
// A block as long as its lines holds them as they are. A shorter one lists the set bits, each as a
// varint count of the clear bits before it.
#include "engines/bloom/stored_bits.h"

#include <stdlib.h>

#include "base/macros.h"
#include "base/varint.h"

enum { GAP_MAX_BYTES = 4 };

// Up to this fill a list is at most a fifth of the size. Above it, making one takes longer than
// writing what it saves.
#define SPARSE_FILL 0.02

// Returns false if the list would be no shorter than the lines.
static bool list_bits(const Line *lines, size_t count, char *list, size_t *size) {
    const uint64_t *words = (const uint64_t *)lines;
    size_t used = 0;
    size_t next_bit = 0;
    for (size_t i = 0; i < count * WORDS_PER_LINE; i++) {
        for (uint64_t word = words[i]; word != 0; word &= word - 1) {
            if (used + GAP_MAX_BYTES >= count * BYTES_PER_LINE) {
                return false;
            }
            const size_t bit = i * 64 + (size_t)__builtin_ctzll(word);
            used = (size_t)(store_varint(list + used, bit - next_bit) - list);
            next_bit = bit + 1;
        }
    }
    *size = used;
    return true;
}

static bool set_listed_bits(Slice list, Line *lines, size_t count) {
    size_t bit = 0;
    for (Decoder in = {.rest = list}; in.rest.size > 0; bit++) {
        bit += decode_varint(&in, GAP_MAX_BYTES);
        if (in.failed || bit >= count * BITS_PER_LINE) {
            return false;
        }
        if (lines) {
            ((uint8_t *)lines)[bit / 8] |= (uint8_t)(1U << bit % 8);
        }
    }
    return true;
}

Status bits_write(const Bloom *bloom, uint64_t first, uint64_t count, BlockWriter *writer,
                  Error *error) {
    if (bloom->bits_set == 0) {
        for (uint64_t done = 0; done < count; done += BLOCK_LINES) {
            TRY(writer->write(writer, (Slice){0}, error));
        }
        return STATUS_OK;
    }
    Line *spare = aligned_alloc(sizeof(Line), 2 * (size_t)BLOCK_MAX_BYTES);
    if (!spare) {
        return error_no_memory(error);
    }
    char *list = (char *)(spare + BLOCK_LINES);
    const double bits = (double)geometry_lines(bloom->array.geometry) * BITS_PER_LINE;
    const bool is_sparse = (double)bloom->bits_set < bits * SPARSE_FILL;

    Status status = STATUS_OK;
    for (uint64_t done = 0; done < count && status == STATUS_OK; done += BLOCK_LINES) {
        const size_t step = MIN(BLOCK_LINES, count - done);
        const Line *lines = bloom_read(bloom, first + done, step, spare);
        Slice block = {(const char *)lines, step * BYTES_PER_LINE};
        if (is_sparse && list_bits(lines, step, list, &block.size)) {
            block.data = list;
        }
        status = writer->write(writer, block, error);
    }
    free(spare);
    return status;
}

// Engines store a zero word only in an empty line, and a line's lock relies on that for the first
// two: otherwise threads could wait for it for ever. Such a line matches no key, and so clearing it
// changes no answer.
static void clear_damaged_lines(Line *lines, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (lines[i].words[0] == 0 || lines[i].words[1] == 0) {
            lines[i] = (Line){0};
        }
    }
}

Status bits_read(BlockReader *reader, Line *lines, uint64_t count, Error *error) {
    for (uint64_t done = 0; done < count; done += BLOCK_LINES) {
        const size_t step = MIN(BLOCK_LINES, count - done);
        Line *into = lines ? lines + done : NULL;
        Slice block;
        TRY(reader->read(reader, &block, error));
        if (block.size == step * BYTES_PER_LINE) {
            if (into) {
                memcpy(into, block.data, block.size);
            }
        } else if (block.size > step * BYTES_PER_LINE || !set_listed_bits(block, into, step)) {
            return error_set(error, STATUS_DATA_LOSS, "a block of bits does not fit its array");
        }
        if (into && block.size > 0) {
            clear_damaged_lines(into, step);
        }
    }
    return STATUS_OK;
}
