/* An ELF file's unwind table, for each architecture. The table then walks a stack that is full of
 * addresses in the file's code and in the stack itself. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"
#include "collect/unwind/copy_walk.h"
#include "collect/unwind/table.h"

#define CODE_ADDRESS 0x400000
#define CODE_BYTES 512 /* about that of the seeds */
#define STACK_ADDRESS 0x7f0000000000
#define WALKS 32
#define LARGEST_DIRECTORY \
    (((UINT32_MAX >> CODE_PAGE_BITS) + 2 * TABLE_BLOCK_WORDS) * sizeof(uint32_t))

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool find_code(void *table, uint64_t address, bool must_exist,
                      struct unwind_mapping *mapping, const uint32_t **words)
{
    (void)must_exist;
    *mapping =
        (struct unwind_mapping){.start = CODE_ADDRESS, .end = STACK_ADDRESS, .base = CODE_ADDRESS};
    *words = ((const struct unwind_table *)table)->words;
    return address >= mapping->start && address < mapping->end;
}

static void walk(struct unwind_table *table, const struct frame_machine *machine,
                 const uint8_t *data, size_t size)
{
    static struct stack_copy copy = {.address = STACK_ADDRESS, .readable = 1, .pages = 2};
    static __u64 room[ARRAY_SIZE(copy.sample)];
    struct sample_value *sample = (struct sample_value *)room;

    for (size_t at = 0; at < COPY_PAGE; at += sizeof(uint64_t)) {
        uint64_t byte = data[at % size];
        uint64_t word = byte % 4 == 1 ? STACK_ADDRESS + at + byte - 1 : CODE_ADDRESS + 1 + byte;

        memcpy(copy.bytes + at, &word, sizeof(word));
    }
    for (int i = 0; i < WALKS; i++) {
        copy.walk = (struct unwind_walk){.pc = CODE_ADDRESS + i * 17 % CODE_BYTES,
                                         .sp = STACK_ADDRESS,
                                         .fp = STACK_ADDRESS + 64,
                                         .link = CODE_ADDRESS + 20,
                                         .interrupted = true};
        copy_walk(&copy, &machine->walk, find_code, table, sample);
        assert(sample->depth && sample->depth <= SAMPLE_FRAMES);
        assert(sample->end >= STACK_WHOLE && sample->end <= STACK_BROKEN);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const names[] = {"x86_64", "aarch64", "riscv64"};
    int fd = memfd_create("input", MFD_CLOEXEC);

    assert(write(fd, data, size) == (ssize_t)size);
    struct elf_file *file = elf_file_open(fd, "/nowhere/input", -1);

    for (size_t i = 0; file && i < ARRAY_SIZE(names); i++) {
        const struct frame_machine *machine = frame_machine_named(names[i]);
        struct unwind_table table = unwind_table_make(file, machine);

        assert(table.bytes <= 64 * size + LARGEST_DIRECTORY);
        if (table.words)
            walk(&table, machine, data, size);
        free(table.words);
    }
    elf_file_close(file);
    return 0;
}
