/* Reads the numbers of an untrusted table. Past its end each read gives 0, and sets `failed`. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct byte_reader {
    const uint8_t *at, *end;
    bool big_endian, failed;
};

/* The next `size` bytes, as a reader of their own. */
static inline struct byte_reader byte_reader_take(struct byte_reader *reader, uint64_t size)
{
    struct byte_reader part = *reader;

    if (size > (size_t)(reader->end - reader->at)) {
        reader->at = part.at = reader->end;
        reader->failed = part.failed = true;
    } else if (size) {
        reader->at += size;
    }
    part.end = reader->at;
    return part;
}

static inline uint64_t byte_reader_number(struct byte_reader *reader, size_t width)
{
    struct byte_reader part = byte_reader_take(reader, width);
    uint64_t number = 0;

    for (size_t i = 0; part.at != part.end && i < width; i++)
        number = number << 8 | part.at[reader->big_endian ? i : width - 1 - i];
    return number;
}

/* Seven bits to a byte, the lowest first. With `is_signed`, the last bit is extended. */
static inline uint64_t byte_reader_leb128(struct byte_reader *reader, bool is_signed)
{
    uint64_t number = 0;

    for (int shift = 0; shift < 64; shift += 7) {
        uint64_t byte = byte_reader_number(reader, 1);

        number |= (byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return is_signed && byte & 0x40 && shift + 7 < 64 ? number | ~0ULL << (shift + 7)
                                                              : number;
    }
    reader->failed = true;
    return 0;
}
