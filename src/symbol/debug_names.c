#include "symbol/debug_names.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "model/profile_copy.h"
#include "symbol/function.h"
#include "symbol/process/recorded_binary.h"

/* The calls that were inlined at a location, the innermost first. */
struct inlined {
    const struct profile_location **locations;
    size_t count;
};

struct naming {
    const struct debug_names_request *request;
    struct profile *result;
    struct profile_copy *copier;
    struct inlined *inlined; /* by location of the original */
};

/* The locations of one binary. */
struct batch {
    const struct profile_binary *recorded;
    const struct profile_location **locations;
    size_t count;
};

static bool is_unplaced(const struct profile_function *function)
{
    return !strcmp(function->name, PROFILE_UNKNOWN);
}

static bool has_any(const struct batch *batch, bool (*test)(const struct profile_function *))
{
    for (size_t i = 0; i < batch->count; i++)
        if (test(batch->locations[i]->function))
            return true;
    return false;
}

/* Whether the file has each of the sampled functions where it was, and there is at least one. */
static bool is_unmoved(const struct batch *batch, struct binary *file)
{
    bool checked = false;

    for (size_t i = 0; i < batch->count; i++) {
        const struct profile_location *location = batch->locations[i];

        if (is_unplaced(location->function))
            continue;
        if (!recorded_binary_has_function(binary_symbol_at(file, location->address),
                                          location->function))
            return false;
        checked = true;
    }
    return checked;
}

/* The file, or else its debug file, if either can add anything. */
static struct binary *open_source(const struct debug_names_request *request,
                                  const struct batch *batch)
{
    bool has_id = *batch->recorded->build_id;
    bool is_wanted = has_id ? request->inlining || has_any(batch, profile_is_unnamed)
                            : request->inlining == INLINING_ALL;
    struct binary *file = NULL;
    struct failure ignored;

    if (!request->search || batch->recorded->type != BINARY_FILE || !is_wanted)
        return NULL;
    if (recorded_binary_open(&file, batch->recorded, 0, &ignored))
        return binary_find(batch->recorded->build_id, WANTED_NAMES, request->search);
    binary_search_further(file, request->search);
    /* An older recording lacks even the names and ranges that the file itself has. */
    if (has_id ? has_any(batch, is_unplaced) || binary_has_debug_file(file)
               : is_unmoved(batch, file))
        return file;
    binary_close(file);
    return NULL;
}

static void name_location(struct naming *naming, const struct profile_binary *binary,
                          struct binary *file, const struct profile_location *location)
{
    uint64_t address = location->address;

    /* The recording has only an offset if the file couldn't be read. A debug file has its own. */
    if (binary_has_code(file) && !binary_address_of(file, location->offset, &address))
        return;
    const struct symbol *symbol = binary_symbol_at(file, address);

    if (symbol)
        profile_copy_replace(
            naming->copier, location,
            profile_add_location(naming->result, function_of_symbol(naming->result, binary, symbol),
                                 location->offset, address));
}

static void find_inlined(struct naming *naming, const struct profile_binary *binary,
                         struct binary *file, const struct profile_location *location)
{
    struct inlined *inlined = &naming->inlined[location->index];
    struct inlined_call calls[BINARY_MAX_INLINED];

    inlined->count = binary_inlined_at(file, location->address, calls);
    if (inlined->count)
        inlined->locations = memory_new(inlined->count, sizeof(*inlined->locations));
    for (size_t i = 0; i < inlined->count; i++)
        inlined->locations[i] = profile_add_location(
            naming->result, function_of_inlined(naming->result, binary, &calls[i]),
            location->offset, location->address);
}

static void name_batch(struct naming *naming, const struct batch *batch)
{
    const struct debug_names_request *request = naming->request;
    const struct profile_binary *recorded = batch->recorded;
    const struct profile_binary *binary =
        profile_add_binary(naming->result, recorded->type, recorded->path, recorded->build_id);
    struct binary *file =
        recorded == request->given ? request->given_file : open_source(request, batch);

    for (size_t i = 0; file && i < batch->count; i++) {
        if (profile_is_unnamed(batch->locations[i]->function))
            name_location(naming, binary, file, batch->locations[i]);
        if (request->inlining)
            find_inlined(naming, binary, file, batch->locations[i]);
    }
    if (recorded != request->given)
        binary_close(file);
}

static int by_binary(const void *left, const void *right)
{
    const struct profile_location *a = *(void *const *)left, *b = *(void *const *)right;
    int order = ORDER(a->function->binary->index, b->function->binary->index);

    return order ? order : ORDER(a->index, b->index);
}

/* One binary at a time, as the debug information of each may be large. */
static void name_locations(struct naming *naming, const struct profile *profile)
{
    size_t count = profile->locations.count;
    const struct profile_location **sorted = memory_new(count, sizeof(*sorted));

    for (size_t i = 0; i < count; i++)
        sorted[i] = profile->locations.items[i];
    qsort(sorted, count, sizeof(*sorted), by_binary);
    for (size_t start = 0, end = 0; start < count; start = end) {
        const struct profile_binary *binary = sorted[start]->function->binary;

        while (end < count && sorted[end]->function->binary == binary)
            end++;
        name_batch(naming, &(struct batch){binary, sorted + start, end - start});
    }
    free(sorted);
}

/* Inlined frames are left out where they might leave no room for the real ones. */
static void add_inlined_frames(struct naming *naming, const struct profile_stack *original)
{
    const struct inlined *inlined = &naming->inlined[original->location->index];
    const struct profile_stack *stack = profile_copy_stack(naming->copier, original);

    if (stack->depth + inlined->count > PROFILE_MAX_SHOWN_DEPTH - PROFILE_MAX_DEPTH)
        return;
    for (size_t i = inlined->count; i--;)
        stack = profile_add_stack(naming->result, stack, inlined->locations[i]);
    profile_copy_replace(naming->copier, original, stack);
}

struct profile *debug_names_apply(const struct profile *profile,
                                  const struct debug_names_request *request)
{
    struct naming naming = {request, profile_new(), NULL,
                            memory_new(profile->locations.count, sizeof(*naming.inlined))};

    naming.copier = profile_copy_new(naming.result);
    name_locations(&naming, profile);
    for (size_t i = 0; i < profile->stacks.count; i++)
        add_inlined_frames(&naming, profile->stacks.items[i]);
    profile_copy_merge(naming.copier, profile, NULL, NULL);
    for (size_t i = 0; i < profile->locations.count; i++)
        free(naming.inlined[i].locations);
    free(naming.inlined);
    profile_copy_free(naming.copier);
    return naming.result;
}
