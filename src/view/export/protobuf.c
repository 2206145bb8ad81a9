#include "view/export/protobuf.h"

#include <stdlib.h>

#include "base/memory.h"

enum wire_type {
    WIRE_VARINT = 0,
    WIRE_BYTES = 2,
};

static void put(struct protobuf *message, unsigned char byte)
{
    *memory_append(message->bytes, message->size, message->capacity) = byte;
}

void protobuf_varint(struct protobuf *message, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        put(message, value | 0x80);
    put(message, value);
}

void protobuf_number(struct protobuf *message, unsigned field, uint64_t value)
{
    protobuf_varint(message, field << 3 | WIRE_VARINT);
    protobuf_varint(message, value);
}

void protobuf_bytes(struct protobuf *message, unsigned field, const void *bytes, size_t size)
{
    protobuf_varint(message, field << 3 | WIRE_BYTES);
    protobuf_varint(message, size);
    for (size_t i = 0; i < size; i++)
        put(message, ((const unsigned char *)bytes)[i]);
}

void protobuf_nest(struct protobuf *message, unsigned field, struct protobuf *inner)
{
    protobuf_bytes(message, field, inner->bytes, inner->size);
    free(inner->bytes);
    *inner = (struct protobuf){0};
}
