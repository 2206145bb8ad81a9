#include "symbol/process/symbolizer.h"

#include <libiberty/hashtab.h>
#include <stdlib.h>

#include "base/memory.h"
#include "symbol/function.h"

struct symbolizer {
    struct kernel_code *kernel;
    uint64_t kernel_start;
    struct profile *profile;
    htab_t known;
};

/* What was found for a symbol, for a file as mapped at one time, or for a place in a file or in a
 * function of the kernel. */
struct known {
    const void *owner;
    uint64_t place;
    const void *thing;
    struct binary *binary; /* of a file */
    bool looked;           /* for that */
};

#define ITSELF UINT64_MAX

static hashval_t known_hash(const void *entry)
{
    const struct known *known = entry;

    return ((uintptr_t)known->owner + known->place * 0x9e3779b97f4a7c15ULL) *
               0x9e3779b97f4a7c15ULL >>
           32;
}

static int known_equal(const void *left, const void *right)
{
    const struct known *a = left, *b = right;

    return a->owner == b->owner && a->place == b->place;
}

static struct known *recall(struct symbolizer *symbolizer, const void *owner, uint64_t place)
{
    struct known key = {.owner = owner, .place = place};
    struct known **slot = (struct known **)htab_find_slot(symbolizer->known, &key, INSERT);

    if (!*slot) {
        *slot = memory_new(1, sizeof(key));
        **slot = key;
    }
    return *slot;
}

struct symbolizer *symbolizer_new(struct kernel_code *kernel, uint64_t kernel_start)
{
    struct symbolizer *symbolizer = memory_new(1, sizeof(*symbolizer));

    symbolizer->kernel = kernel;
    symbolizer->kernel_start = kernel_start;
    symbolizer->known = htab_create_alloc(1024, known_hash, known_equal, free, memory_new, free);
    return symbolizer;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    htab_delete(symbolizer->known);
    free(symbolizer);
}

void symbolizer_start(struct symbolizer *symbolizer, struct profile *profile)
{
    symbolizer->profile = profile;
    htab_empty(symbolizer->known);
}

static const struct profile_function *function_of(struct symbolizer *symbolizer,
                                                  const struct profile_binary *binary,
                                                  const struct symbol *symbol)
{
    struct known *known = recall(symbolizer, symbol ?: (const void *)binary, ITSELF);

    if (!known->thing)
        known->thing = function_of_symbol(symbolizer->profile, binary, symbol);
    return known->thing;
}

static const struct profile_location *locate_in_kernel(struct symbolizer *symbolizer,
                                                       uint64_t address, uint64_t time)
{
    const struct symbol *symbol = kernel_code_find(symbolizer->kernel, address, time);
    struct known *known = recall(symbolizer, symbol, symbol ? address - symbol->address : address);
    enum name_gap cause;

    if (known->thing)
        return known->thing;
    if (!symbol && symbolizer->kernel && kernel_code_is_hidden(symbolizer->kernel, &cause))
        profile_add_gap(symbolizer->profile, 0, cause);
    char *path = memory_printf("[%s]", symbol && symbol->origin ? symbol->origin : "kernel");
    const struct profile_binary *binary =
        profile_add_binary(symbolizer->profile, BINARY_KERNEL, path, "");

    free(path);
    known->thing = profile_add_location(symbolizer->profile,
                                        function_of(symbolizer, binary, symbol), address, address);
    return known->thing;
}

static const struct profile_location *locate_without_file(struct symbolizer *symbolizer,
                                                          const char *path, const char *name,
                                                          uint64_t address)
{
    const struct profile_binary *binary =
        profile_add_binary(symbolizer->profile, BINARY_ANONYMOUS, path, "");

    return profile_add_location(symbolizer->profile,
                                profile_add_function(symbolizer->profile, binary, name), address,
                                address);
}

static const struct profile_location *locate_in_file(struct symbolizer *symbolizer,
                                                     struct known *file, uint64_t offset)
{
    struct known *known = recall(symbolizer, file->binary ?: file->thing, offset);
    const struct symbol *symbol = NULL;
    uint64_t address = offset;

    if (known->thing)
        return known->thing;
    if (file->binary && binary_address_of(file->binary, offset, &address))
        symbol = binary_symbol_at(file->binary, address);
    known->thing = profile_add_location(
        symbolizer->profile, function_of(symbolizer, file->thing, symbol), offset, address);
    return known->thing;
}

static const struct profile_location *locate_in_mapping(struct symbolizer *symbolizer,
                                                        struct address_space *space,
                                                        const struct mapping *mapping,
                                                        uint64_t address, uint64_t time)
{
    struct known *file = mapping->file ? recall(symbolizer, mapping->file, mapping->since) : NULL;

    if (file && !file->looked) {
        file->looked = true;
        file->binary = address_space_binary(space, mapping);
    }
    /* Some compilers put their code in a file, which is then no ELF file. */
    const char *name = file && file->binary ? NULL : address_space_jit_name(space, address, time);

    if (name || !file || (!file->binary && mapped_file_is_memory(mapping->file)))
        return locate_without_file(symbolizer, PROFILE_ANONYMOUS, name, address);
    if (!file->thing)
        file->thing = profile_add_binary(symbolizer->profile, BINARY_FILE, mapping->file->id.path,
                                         file->binary ? binary_build_id(file->binary) : NULL);
    return locate_in_file(symbolizer, file, address - mapping->start + mapping->offset);
}

const struct profile_location *symbolizer_locate(struct symbolizer *symbolizer,
                                                 struct address_space *space, uint64_t address,
                                                 uint64_t time)
{
    if (address >= symbolizer->kernel_start)
        return locate_in_kernel(symbolizer, address, time);
    const struct mapping *mapping = address_space_find_code(space, address, time);

    return mapping ? locate_in_mapping(symbolizer, space, mapping, address, time)
                   : locate_without_file(symbolizer, PROFILE_UNKNOWN, NULL, address);
}

/* NULL if it is in no code. */
static const struct profile_location *locate_caller(struct symbolizer *symbolizer,
                                                    struct address_space *space, uint64_t address,
                                                    bool in_kernel, uint64_t time)
{
    if (in_kernel)
        return address >= symbolizer->kernel_start ? locate_in_kernel(symbolizer, address, time)
                                                   : NULL;
    const struct mapping *mapping = address_space_find(space, address, time);

    return mapping ? locate_in_mapping(symbolizer, space, mapping, address, time) : NULL;
}

const struct profile_stack *symbolizer_stack(struct symbolizer *symbolizer,
                                             struct address_space *space, const __u64 *frames,
                                             size_t depth, size_t kernel_depth,
                                             enum stack_ending ending, uint64_t time)
{
    const struct profile_location **locations = memory_new(depth, sizeof(*locations));
    size_t count = 0;

    locations[count++] = symbolizer_locate(symbolizer, space, frames[0], time);
    for (size_t i = 1; i < depth; i++) {
        /* The first user frame is where the task entered the kernel, not a return address. */
        uint64_t address = i == kernel_depth ? frames[i] : frames[i] - 1;

        locations[count] = locate_caller(symbolizer, space, address, i < kernel_depth, time);
        if (locations[count]) {
            count++;
        } else if (i >= kernel_depth) {
            ending = ending == ENDING_WHOLE ? ENDING_BROKEN : ending;
            break;
        }
    }
    const struct profile_stack *stack = profile_add_ending(symbolizer->profile, ending);

    while (count)
        stack = profile_add_stack(symbolizer->profile, stack, locations[--count]);
    free(locations);
    return stack;
}
