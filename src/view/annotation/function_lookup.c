#include "view/annotation/function_lookup.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "base/text.h"
#include "symbol/debug_names.h"
#include "symbol/demangle.h"
#include "symbol/process/recorded_binary.h"

enum match {
    MATCH_NONE,
    MATCH_PART,
    MATCH_BUT_FOR_PARAMETERS,
    MATCH_SIGNATURE,
    MATCH_BUT_FOR_CASE,
    MATCH_EXACT,
    MATCH_AS_SHOWN,
};

struct search {
    const struct profile *profile;
    const char *wanted; /* NULL for the hottest */
    const char *module;
    const struct profile_binary *only; /* or NULL */
    uint64_t *periods;                 /* by function */
};

static uint64_t *weigh_functions(const struct profile *profile)
{
    uint64_t *periods = memory_new(profile->functions.count, sizeof(*periods));

    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct profile_sample *sample = profile->samples.items[i];

        periods[sample->stack->location->function->index] += sample->weight.period;
    }
    return periods;
}

static const char *why_no_code(const struct profile_function *function)
{
    if (function->binary->type == BINARY_KERNEL)
        return "the kernel's code isn't in a recording";
    if (profile_marked_ending(function) != ENDING_UNKNOWN)
        return "it only marks the stacks that aren't whole";
    if (function->binary->type == BINARY_ANONYMOUS)
        return "code made at run time isn't in a recording";
    if (!strcmp(function->name, PROFILE_UNKNOWN))
        return "the file has no symbols for that code; `bpfpmu annotate --binary` takes an "
               "unstripped copy or a debug file";
    return NULL;
}

/* "libc" names libc.so.6, and "./server" names /srv/server. */
static bool names_module(const char *typed, const struct profile_binary *binary)
{
    const char *name = profile_binary_name(binary),
               *stem = typed + (strncmp(typed, "./", 2) ? 0 : 2);
    size_t length = strlen(stem);

    return !strcmp(typed, binary->path) ||
           (!strncasecmp(name, stem, length) && (!name[length] || name[length] == '.'));
}

/* Where the parameters start, if `typed` is `name` as a debugger prints it, such as
 * "int geo::area(double) const"; otherwise NULL. */
static const char *parameters_after(const char *typed, const char *name)
{
    const char *bracket = strrchr(typed, ')');
    size_t length = strlen(name);
    int depth = 0;

    if (!bracket || strchr(bracket, ':'))
        return NULL;
    while ((depth += (*bracket == ')') - (*bracket == '(')) && bracket > typed)
        bracket--;
    if (depth || (size_t)(bracket - typed) < length)
        return NULL;
    const char *start = bracket - length;

    return !strncmp(start, name, length) && (start == typed || strchr(" *&", start[-1])) ? bracket
                                                                                         : NULL;
}

static bool equal_but_for_spaces(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, " ");
        b += strspn(b, " ");
        if (*a != *b || !*a)
            return *a == *b;
    }
}

static enum match match_of_name(const char *name, const char *wanted)
{
    if (!strcmp(name, wanted))
        return MATCH_EXACT;
    if (!strcasecmp(name, wanted))
        return MATCH_BUT_FOR_CASE;
    return MATCH_NONE;
}

static enum match match_of(const struct search *search, const struct profile_function *function)
{
    enum match match = MATCH_NONE;

    if ((search->only && function->binary != search->only) ||
        (search->module && !names_module(search->module, function->binary)))
        return MATCH_NONE;
    if (!search->wanted)
        return why_no_code(function) ? MATCH_PART : MATCH_EXACT;
    /* With more samples or fewer filters, a report may have shown it in more detail. */
    for (enum name_detail detail = DETAIL_PLAIN; !match && detail <= DETAIL_START; detail++) {
        char *name = profile_function_spell(function, detail);

        match = match_of_name(name, search->wanted);
        free(name);
    }
    if (match)
        return match == MATCH_EXACT && !strcmp(function->name, search->wanted) ? MATCH_AS_SHOWN
                                                                               : match;
    const char *parameters = parameters_after(search->wanted, function->identity.plain);

    if (parameters)
        return equal_but_for_spaces(parameters, function->identity.parameters)
                   ? MATCH_SIGNATURE
                   : MATCH_BUT_FOR_PARAMETERS;
    return strcasestr(function->name, search->wanted) ? MATCH_PART : MATCH_NONE;
}

/* The hottest of the best matches. */
static int choose(const struct search *search, const struct profile_function **chosen,
                  struct failure *failure)
{
    const struct profile_function *best = NULL;
    enum match best_match = MATCH_NONE;

    for (size_t i = 0; i < search->profile->functions.count; i++) {
        const struct profile_function *function = search->profile->functions.items[i];
        enum match match = match_of(search, function);

        if (match > best_match ||
            (best && match == best_match && search->periods[i] > search->periods[best->index])) {
            best = function;
            best_match = match;
        }
    }
    if (!best)
        return fail(failure, ENOENT,
                    "no function%s%s was sampled%s%s; 'bpfpmu report' lists those that were%s",
                    search->wanted ? " named " : "", search->wanted ? search->wanted : "",
                    search->module ? " in " : "", search->module ? search->module : "",
                    search->wanted ? ". For an inlined one, name its caller" : "");
    if (why_no_code(best))
        return fail(failure, ENOTSUP, "can't annotate %s in %s: %s", best->name, best->binary->path,
                    why_no_code(best));
    *chosen = best;
    return 0;
}

static int by_address(const void *left, const void *right)
{
    const struct symbol *const *a = left, *const *b = right;

    return ((*a)->address > (*b)->address) - ((*a)->address < (*b)->address);
}

static int gather_symbols(struct function_lookup *lookup, struct failure *failure)
{
    const struct profile *profile = lookup->profile;
    const struct profile_function *function = lookup->function;
    size_t count = 0;

    lookup->symbols = memory_new(profile->locations.count, sizeof(*lookup->symbols));
    for (size_t i = 0; i < profile->locations.count; i++) {
        if (profile->locations.items[i]->function != function)
            continue;
        const struct symbol *symbol =
            binary_function_at(lookup->binary, profile->locations.items[i]->offset);

        if (!symbol ||
            (!*lookup->recorded->build_id && !recorded_binary_has_function(symbol, function)))
            return fail(failure, ESTALE,
                        "%s has no symbol %s where that was sampled; `bpfpmu annotate --binary` "
                        "takes the recorded build, unstripped",
                        lookup->recorded->path, function->name);
        lookup->symbols[count++] = symbol;
    }
    qsort(lookup->symbols, count, sizeof(*lookup->symbols), by_address);
    for (size_t i = 0; i < count; i++) {
        const struct symbol *last = i ? lookup->symbols[lookup->symbol_count - 1] : NULL;

        if (!last || lookup->symbols[i]->address - last->address >= last->size)
            lookup->symbols[lookup->symbol_count++] = lookup->symbols[i];
    }
    return 0;
}

static int open_code(struct binary **binary, const struct profile *profile,
                     const struct profile_binary *recorded,
                     const struct annotation_request *request, struct failure *failure)
{
    /* A process that ran it may be alive, and the build ID will tell if the PID is another's. */
    int pid =
        request->pid || !*recorded->build_id ? request->pid : profile_pid_in(profile, recorded);
    int error = recorded_binary_open(binary, recorded, pid, failure);

    if (error && !(*binary = binary_find(recorded->build_id, WANTED_CODE, request->search)))
        return error;
    binary_search_further(*binary, request->search);
    return 0;
}

/* --binary may name a debug file. The code then comes from where it would without the option. */
static int open_given(struct function_lookup *lookup, const struct profile *profile,
                      const struct annotation_request *request, struct failure *failure)
{
    int error = recorded_binary_identify(&lookup->binary, &lookup->recorded, profile,
                                         request->binary, failure);

    if (error)
        return error;
    binary_search_further(lookup->binary, request->search);
    if (binary_has_code(lookup->binary))
        return 0;
    binary_close(lookup->binary);
    lookup->binary = NULL;
    error = debug_search_add(request->search, request->binary, failure);
    return error ? error : open_code(&lookup->binary, profile, lookup->recorded, request, failure);
}

static void add_debug_names(struct function_lookup *lookup, const struct profile *profile,
                            struct debug_search *search)
{
    const struct profile_binary *given = lookup->recorded;

    lookup->profile = debug_names_apply(
        profile, &(struct debug_names_request){
                     .search = search, .given = given, .given_file = lookup->binary});
    if (given)
        lookup->recorded =
            profile_add_binary(lookup->profile, given->type, given->path, given->build_id);
}

/* A mangled name becomes a signature, so that it still picks its own overload. */
static char *as_written(const char *typed)
{
    char *copy = memory_strdup(typed), *name = text_trim(copy);
    char *plain = demangle(name), *parameters = demangle_parameters(name);
    char *written = memory_printf("%s%s", plain, parameters);

    free(parameters);
    free(plain);
    free(copy);
    return written;
}

int function_lookup_find(struct function_lookup *lookup, const struct profile *profile,
                         const struct annotation_request *request, struct failure *failure)
{
    *lookup = (struct function_lookup){0};
    int error = request->binary ? open_given(lookup, profile, request, failure) : 0;

    if (error)
        return error;
    add_debug_names(lookup, profile, request->search);
    char *wanted = request->function ? as_written(request->function) : NULL;
    struct search search = {lookup->profile, wanted, request->module, lookup->recorded,
                            weigh_functions(lookup->profile)};

    error = choose(&search, &lookup->function, failure);
    if (!error) {
        const struct profile_function *function = lookup->function;
        /* The overload that was asked for may not be the one that was sampled. */
        bool by_signature = wanted && parameters_after(wanted, function->identity.plain);

        lookup->name = profile_function_spell(
            function, MAX(function->detail, by_signature ? DETAIL_PARAMETERS : DETAIL_PLAIN));
        lookup->recorded = function->binary;
    }
    if (!error && !lookup->binary)
        error = open_code(&lookup->binary, lookup->profile, lookup->recorded, request, failure);
    if (!error)
        error = gather_symbols(lookup, failure);
    free(search.periods);
    free(wanted);
    return error;
}

void function_lookup_release(struct function_lookup *lookup)
{
    binary_close(lookup->binary);
    free(lookup->symbols);
    free(lookup->name);
    profile_free(lookup->profile);
}

bool function_lookup_address_of(const struct function_lookup *lookup,
                                const struct profile_location *location, uint64_t *address)
{
    if (location->function->binary != lookup->recorded ||
        !binary_address_of(lookup->binary, location->offset, address))
        return false;
    for (size_t i = 0; i < lookup->symbol_count; i++)
        if (*address - lookup->symbols[i]->address < lookup->symbols[i]->size)
            return true;
    return false;
}
