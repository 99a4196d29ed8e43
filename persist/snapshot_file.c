// A snapshot file: a header, then checksummed blocks.
#include "persist/snapshot_file.h"

#include <inttypes.h>
#include <stdlib.h>

#define ZLIB_CONST
#include <zlib.h>

#include "base/coding.h"
#include "base/macros.h"
#include "base/random.h"
#include "persist/format.h"

#define MAGIC "ALRDSNAP"

enum {
    DIGEST_AT = PRELUDE_BYTES,
    SEQUENCE_AT = DIGEST_AT + 8,
    CREATED_AT = SEQUENCE_AT + 8,
    SIZE_AT = CREATED_AT + 8,
    FILE_ID_AT = SIZE_AT + 8,
    HEADER_BYTES = FILE_ID_AT + 16,
};

// A block's frame: its stored size, its plain size, and a checksum.
enum { PLAIN_SIZE_AT = 4, CHECKSUM_AT = 8, FRAME_BYTES = 16 };

#define SAMPLE_BYTES (8 * KIB)

// Covers the sizes, the file and the offset too. Two snapshots of one filter have their blocks in
// the same places, so an interrupted copy of one over the other would otherwise verify.
static uint64_t block_checksum(const char *frame, uint64_t file_id, uint64_t offset, Slice stored) {
    return checksum_of(stored.data, stored.size, checksum_of(frame, CHECKSUM_AT, file_id + offset));
}

// Returns false unless that saves a tenth.
static bool deflate_into(Slice plain, Buffer *out) {
    const size_t most = plain.size - plain.size / 10 - 1;
    buffer_reset(out);
    z_stream stream = {
        .next_in = (const Bytef *)plain.data,
        .avail_in = (uInt)plain.size,
        .next_out = (Bytef *)buffer_reserve(out, most),
        .avail_out = (uInt)most,
    };
    // Random bits repeat nothing but runs of zeros, so a search for matches would be wasted.
    if (out->failed || deflateInit2(&stream, 1, Z_DEFLATED, MAX_WBITS, 8, Z_RLE) != Z_OK) {
        return false;
    }
    const bool fits = deflate(&stream, Z_FINISH) == Z_STREAM_END;
    out->size = stream.total_out;
    deflateEnd(&stream);
    return fits;
}

static Status append_block(BlockWriter *blocks, Slice plain, Error *error) {
    SnapshotWriter *writer = (SnapshotWriter *)blocks;
    if (plain.size > BLOCK_MAX_BYTES) {
        return error_set(error, STATUS_INTERNAL, "a block of %zu bytes is too large", plain.size);
    }
    // A half-full filter does not compress, and a sample shows that at a hundredth of the cost.
    const Slice sample = {plain.data, MIN(plain.size, SAMPLE_BYTES)};
    const bool is_deflated = writer->compress && plain.size > 0 &&
                             deflate_into(sample, &writer->deflated) &&
                             deflate_into(plain, &writer->deflated);
    const Slice stored = is_deflated ? buffer_slice(&writer->deflated) : plain;

    char frame[FRAME_BYTES];
    store_u32(frame, (uint32_t)stored.size);
    store_u32(frame + PLAIN_SIZE_AT, (uint32_t)plain.size);
    store_u64(frame + CHECKSUM_AT,
              block_checksum(frame, writer->file_id, writer->blocks.offset, stored));
    TRY(file_write(writer->file, writer->blocks.offset, (Slice){frame, sizeof frame}, error));
    TRY(file_write(writer->file, writer->blocks.offset + sizeof frame, stored, error));
    writer->blocks.offset += sizeof frame + stored.size;
    return STATUS_OK;
}

SnapshotWriter snapshot_writer(const File *file, bool compress) {
    SnapshotWriter writer = {
        .blocks = {append_block, HEADER_BYTES}, .file = file, .compress = compress};
    writer.file_id = random_u64();
    return writer;
}

Status snapshot_writer_finish(SnapshotWriter *writer, SnapshotHeader *header, Error *error) {
    header->size_bytes = writer->blocks.offset;
    char bytes[HEADER_BYTES];
    store_u64(bytes + DIGEST_AT, header->digest);
    store_u64(bytes + SEQUENCE_AT, header->sequence);
    store_u64(bytes + CREATED_AT, (uint64_t)header->created_unix_ms);
    store_u64(bytes + SIZE_AT, header->size_bytes);
    store_u64(bytes + FILE_ID_AT, writer->file_id);
    header_seal(bytes, sizeof bytes, MAGIC, header->is_extended ? FORMAT_EXTENDED : FORMAT_PLAIN);
    return file_write(writer->file, 0, (Slice){bytes, sizeof bytes}, error);
}

void snapshot_writer_free(SnapshotWriter *writer) {
    buffer_free(&writer->deflated);
}

static Status damaged_block(const SnapshotReader *reader, Error *error) {
    return error_set(error, STATUS_DATA_LOSS, "%s is damaged in the block at byte %" PRIu64,
                     reader->file.path.text, reader->blocks.offset);
}

static Status read_block(BlockReader *blocks, Slice *block, Error *error) {
    SnapshotReader *reader = (SnapshotReader *)blocks;
    char frame[FRAME_BYTES];
    TRY(file_read(&reader->file, reader->blocks.offset, frame, sizeof frame, error));
    const size_t stored_size = load_u32(frame);
    const size_t plain_size = load_u32(frame + PLAIN_SIZE_AT);
    if (stored_size > plain_size || plain_size > BLOCK_MAX_BYTES) {
        return damaged_block(reader, error);
    }
    char *stored = buffer_reserve(&reader->stored, stored_size);
    char *plain = stored_size < plain_size ? buffer_reserve(&reader->inflated, plain_size) : stored;
    if (!stored || !plain) {
        return error_no_memory(error);
    }
    TRY(file_read(&reader->file, reader->blocks.offset + sizeof frame, stored, stored_size, error));
    if (load_u64(frame + CHECKSUM_AT) != block_checksum(frame, reader->file_id,
                                                        reader->blocks.offset,
                                                        (Slice){stored, stored_size})) {
        return damaged_block(reader, error);
    }
    uLongf inflated_size = plain_size;
    if (plain != stored &&
        (uncompress((Bytef *)plain, &inflated_size, (const Bytef *)stored, stored_size) != Z_OK ||
         inflated_size != plain_size)) {
        return damaged_block(reader, error);
    }
    reader->blocks.offset += sizeof frame + stored_size;
    *block = (Slice){plain, plain_size};
    return STATUS_OK;
}

Status snapshot_reader_open(FileSystem *system, const char *path, SnapshotReader *reader,
                            Error *error) {
    *reader = (SnapshotReader){.blocks = {read_block, HEADER_BYTES}};
    TRY(file_open(system, path, OPEN_READ, &reader->file, error));
    char bytes[HEADER_BYTES];
    TRY(header_read(&reader->file, bytes, sizeof bytes, MAGIC, "snapshot", error));
    reader->header = (SnapshotHeader){
        .digest = load_u64(bytes + DIGEST_AT),
        .sequence = load_u64(bytes + SEQUENCE_AT),
        .created_unix_ms = (int64_t)load_u64(bytes + CREATED_AT),
        .size_bytes = load_u64(bytes + SIZE_AT),
        .is_extended = header_version(bytes) == FORMAT_EXTENDED,
    };
    reader->file_id = load_u64(bytes + FILE_ID_AT);
    uint64_t size;
    TRY(file_size(&reader->file, &size, error));
    if (size != reader->header.size_bytes) {
        return error_set(error, STATUS_DATA_LOSS,
                         "%s has %" PRIu64 " bytes, but was written with %" PRIu64, path, size,
                         reader->header.size_bytes);
    }
    return STATUS_OK;
}

Status snapshot_reader_finish(const SnapshotReader *reader, Error *error) {
    return reader->blocks.offset == reader->header.size_bytes ? STATUS_OK
                                                              : damaged_block(reader, error);
}

void snapshot_reader_close(SnapshotReader *reader) {
    file_close(&reader->file);
    buffer_free(&reader->stored);
    buffer_free(&reader->inflated);
}
