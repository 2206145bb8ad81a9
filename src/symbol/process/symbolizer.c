#include "symbol/process/symbolizer.h"

#include <libiberty/hashtab.h>
#include <stdlib.h>

#include "base/memory.h"
#include "bpf/sample/shared.h"
#include "symbol/demangle.h"

struct naming {
    struct symtab *kernel;
    struct profile *profile;
    htab_t known;
};

/* What was found for a file, for a symbol, or for a place in a file or in the kernel. */
struct known {
    const void *owner;
    uint64_t place;
    const void *thing;
    struct binary *binary; /* of a file */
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

static struct known *recall(struct naming *naming, const void *owner, uint64_t place)
{
    struct known key = {.owner = owner, .place = place};
    struct known **slot = (struct known **)htab_find_slot(naming->known, &key, INSERT);

    if (!*slot) {
        *slot = memory_new(1, sizeof(key));
        **slot = key;
    }
    return *slot;
}

struct naming *naming_new(struct symtab *kernel)
{
    struct naming *naming = memory_new(1, sizeof(*naming));

    naming->kernel = kernel;
    naming->known = htab_create_alloc(1024, known_hash, known_equal, free, memory_new, free);
    return naming;
}

void naming_free(struct naming *naming)
{
    if (!naming)
        return;
    symtab_free(naming->kernel);
    htab_delete(naming->known);
    free(naming);
}

void naming_start(struct naming *naming, struct profile *profile)
{
    naming->profile = profile;
    htab_empty(naming->known);
}

static const struct profile_function *
function_of(struct naming *naming, const struct profile_binary *binary, const struct symbol *symbol)
{
    if (!symbol)
        return profile_add_function(naming->profile, binary, NULL);
    struct known *known = recall(naming, symbol, ITSELF);

    if (!known->thing) {
        char *name = demangle(symbol->name);

        known->thing = profile_add_function(naming->profile, binary, name);
        free(name);
    }
    return known->thing;
}

static const struct profile_location *locate_in_kernel(struct naming *naming, uint64_t address)
{
    struct known *known = recall(naming, NULL, address);

    if (known->thing)
        return known->thing;
    const struct symbol *symbol = symtab_find(naming->kernel, address);
    char *path = memory_printf("[%s]", symbol && symbol->module ? symbol->module : "kernel");
    const struct profile_binary *binary =
        profile_add_binary(naming->profile, BINARY_KERNEL, path, "");

    free(path);
    known->thing = profile_add_location(naming->profile, function_of(naming, binary, symbol),
                                        address, address);
    return known->thing;
}

static const struct profile_location *locate_without_file(struct naming *naming, const char *path,
                                                          const char *name, uint64_t address)
{
    const struct profile_binary *binary =
        profile_add_binary(naming->profile, BINARY_ANONYMOUS, path, "");

    return profile_add_location(
        naming->profile, profile_add_function(naming->profile, binary, name), address, address);
}

static const struct profile_location *locate_in_file(struct naming *naming, struct known *file,
                                                     const struct mapping *mapping, uint64_t offset)
{
    struct known *known = recall(naming, mapping->file, offset);
    const struct symbol *symbol = NULL;
    uint64_t address = offset, start;

    if (known->thing)
        return known->thing;
    if (file->binary && binary_address_of(file->binary, offset, &address))
        symbol = binary_function_at(file->binary, offset, &start);
    known->thing = profile_add_location(naming->profile, function_of(naming, file->thing, symbol),
                                        offset, address);
    return known->thing;
}

static const struct profile_location *locate_in_mapping(struct naming *naming, struct space *space,
                                                        const struct mapping *mapping,
                                                        uint64_t address)
{
    if (!mapping->file)
        return locate_without_file(naming, "[anon]", space_jit_name(space, address), address);
    struct known *file = recall(naming, mapping->file, ITSELF);

    if (!file->thing) {
        file->binary = space_binary(space, mapping);
        file->thing = profile_add_binary(naming->profile, BINARY_FILE, mapping->file->id.path,
                                         file->binary ? binary_build_id(file->binary) : NULL);
    }
    /* Some compilers put their code in a memfd. */
    const char *name = file->binary ? NULL : space_jit_name(space, address);

    if (name)
        return locate_without_file(naming, "[anon]", name, address);
    return locate_in_file(naming, file, mapping, address - mapping->start + mapping->offset);
}

const struct profile_location *naming_locate(struct naming *naming, struct space *space,
                                             uint64_t address, uint64_t time)
{
    if (IS_KERNEL_ADDRESS(address))
        return locate_in_kernel(naming, address);
    const struct mapping *mapping = space_find_code(space, address, time);

    return mapping ? locate_in_mapping(naming, space, mapping, address)
                   : locate_without_file(naming, PROFILE_UNKNOWN, NULL, address);
}

/* NULL if it is in no code. */
static const struct profile_location *locate_caller(struct naming *naming, struct space *space,
                                                    uint64_t address, bool in_kernel, uint64_t time)
{
    if (in_kernel)
        return IS_KERNEL_ADDRESS(address) ? locate_in_kernel(naming, address) : NULL;
    const struct mapping *mapping = space_find(space, address, time);

    return mapping ? locate_in_mapping(naming, space, mapping, address) : NULL;
}

const struct profile_stack *naming_stack(struct naming *naming, struct space *space,
                                         const __u64 *frames, size_t depth, size_t kernel_depth,
                                         uint64_t time)
{
    const struct profile_location *locations[SAMPLE_FRAMES];
    const struct profile_stack *stack = NULL;
    size_t count = 0;

    locations[count++] = naming_locate(naming, space, frames[0], time);
    for (size_t i = 1; i < depth && i < SAMPLE_FRAMES; i++) {
        /* The first user frame is where the task entered the kernel, not a return address. */
        uint64_t address = i == kernel_depth ? frames[i] : frames[i] - 1;

        locations[count] = locate_caller(naming, space, address, i < kernel_depth, time);
        if (locations[count])
            count++;
        else if (i >= kernel_depth)
            break;
    }
    while (count)
        stack = profile_add_stack(naming->profile, stack, locations[--count]);
    return stack;
}
