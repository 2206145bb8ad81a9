/* From the name that a user typed to the one function or USDT probe that it means. */
#include "symbol/probe/probe.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/name_list.h"
#include "base/text.h"
#include "symbol/demangle.h"
#include "symbol/elf_symbols.h"
#include "symbol/go_table.h"
#include "symbol/probe/usdt.h"

#define MAX_LISTED 6

/* The best first. */
enum match {
    MATCH_EXACT,
    MATCH_CLONE, /* a copy that the compiler made for some callers, as "parse.constprop.0" */
    MATCH_OTHER_CASE,
    MATCH_PIECE, /* "parse.part.0", which is entered in the middle of the work */
    MATCH_STUB,
    MATCH_NONE,
};

struct search {
    const char *name;
    enum match best;
    struct symbol *found;
    size_t count, capacity;
    bool has_copies;
};

static enum match match_of(const char *symbol, const char *name)
{
    char *whole = memory_check(strndup(symbol, strcspn(symbol, *symbol == '_' ? ".@" : "@")));
    char *plain = demangle(whole), *parameters = demangle_parameters(whole);
    char *full = memory_printf("%s%s", plain, parameters);
    size_t length = strlen(name);
    const char *suffix = !strcmp(plain, name) || !strcmp(full, name) ? symbol + strlen(whole)
                         : !strncmp(symbol, name, length)            ? symbol + length
                                                                     : NULL;
    enum match match =
        !strcasecmp(plain, name) && !symbol[strlen(whole)] ? MATCH_OTHER_CASE : MATCH_NONE;

    if (suffix && !*suffix)
        match = MATCH_EXACT;
    else if (suffix && !strcmp(suffix, "@plt"))
        match = MATCH_STUB;
    else if (suffix && *suffix == '.' && !strstr(suffix, ".cold"))
        match = strstr(suffix, ".part.")                                               ? MATCH_PIECE
                : !fnmatch(".@(constprop|isra|lto_priv|llvm).*", suffix, FNM_EXTMATCH) ? MATCH_CLONE
                                                                                       : match;
    free(whole);
    free(plain);
    free(parameters);
    free(full);
    return strcmp(symbol, name) ? match : MATCH_EXACT;
}

static void consider(const struct symbol *symbol, void *context)
{
    struct search *search = context;
    enum match match = match_of(symbol->name, search->name);

    search->has_copies |= match == MATCH_CLONE || match == MATCH_PIECE;
    if (match < search->best) {
        search->best = match;
        search->count = 0;
    }
    for (size_t i = 0; i < search->count; i++)
        if (search->found[i].address == symbol->address)
            return;
    if (match == search->best && match != MATCH_NONE)
        *memory_append(search->found, search->count, search->capacity) = *symbol;
}

static void list_name(const struct symbol *symbol, void *context)
{
    char *plain = demangle(symbol->name);

    if (!strstr(symbol->name, "@plt") && !strstr(symbol->name, ".cold"))
        names_add(context, "%s", plain);
    free(plain);
}

/* DWARF names a function without its scope or parameters. */
static bool is_inlined(struct binary *binary, const char *name, uint64_t address)
{
    char *bare = memory_check(strndup(name, strcspn(name, "(")));
    const char *scope = strrchr(bare, ':');
    bool inlined = binary_has_inlined(binary, scope ? scope + 1 : bare, address);

    free(bare);
    return inlined;
}

/* `near` has the other names that could have been meant. */
static int explain_absence(const struct search *search, struct probed_file file,
                           const struct symtab *symbols, struct names *near,
                           struct failure *failure)
{
    if (search->best == MATCH_STUB)
        return fail(failure, ENOENT,
                    "%s only calls %s; name the library that has it, as in libc.so.6:%s", file.path,
                    search->name, search->name);
    symtab_visit(symbols, list_name, near);
    bool inlined = search->best == MATCH_PIECE || is_inlined(file.binary, search->name, 0);
    char *hint = names_suggest(near, search->name,
                               inlined ? "probe a caller, or build it with the attribute noinline"
                               : binary_has_debug_file(file.binary)
                                   ? "'bpfpmu report' lists those that run"
                                   : "if it is stripped, install its debug file");

    failure_format(failure, false,
                   inlined ? "%s is inlined in its callers in %s, so it has no entry to probe%s"
                           : "no function %s in %s%s",
                   search->name, file.path, hint);
    free(hint);
    return -ENOENT;
}

static int explain_ambiguity(const struct search *search, struct probed_file file,
                             struct failure *failure)
{
    char *list = NULL;

    for (size_t i = 0; i < search->count && i < MAX_LISTED; i++) {
        const struct symbol *symbol = &search->found[i];
        char *plain = demangle(symbol->name), *parameters = demangle_parameters(symbol->name);

        text_append(&list, ", ", "%.60s%.40s at 0x%" PRIx64, plain, parameters, symbol->address);
        if (symbol->origin)
            text_append(&list, " ", "in %.30s", symbol->origin);
        free(plain);
        free(parameters);
    }
    failure_format(failure, false,
                   "%s is ambiguous: %s has %zu such functions; give one with its parameters, or "
                   "by its address: %s",
                   search->name, file.path, search->count, list);
    free(list);
    return -EINVAL;
}

static bool is_go_code(const struct elf_file *file, uint64_t address)
{
    struct go_table *table = go_table_read(file);
    struct go_function function;
    bool found = false;

    for (uint64_t i = 0; !found && go_table_function(table, i, &function); i++)
        found = address - function.address < function.size;
    go_table_free(table);
    return found;
}

static int add_if_safe(struct probe_list *probes, struct probed_file file, const char *name,
                       struct probe probe, bool is_usdt, struct failure *failure)
{
    const char *danger = probe_danger(file.binary, &probe, is_usdt);

    if (danger)
        return fail(failure, EOPNOTSUPP,
                    "can't probe %s safely at 0x%" PRIx64 ": %s; probe a caller", name,
                    probe.address, danger);
    probe_list_add(probes, probe);
    return 0;
}

static int add_entry(struct probe_list *probes, struct probed_file file, const char *name,
                     struct probe probe, struct failure *failure)
{
    const struct elf_file *elf = binary_elf_file(file.binary);
    struct symbol_details details = elf_symbols_details(elf, probe.address);
    const struct symbol *symbol = binary_symbol_at(file.binary, probe.address);

    if (is_go_code(elf, probe.address))
        return fail(
            failure, EOPNOTSUPP,
            "%s is Go code, and a goroutine can change threads and stacks inside a call, so "
            "its counts can't be told from others'; sample it with 'bpfpmu record -g'",
            name);
    if (details.is_resolver)
        return fail(failure, EOPNOTSUPP,
                    "%s in %s only chooses one of several versions for this CPU; name the one that "
                    "runs, which 'bpfpmu report' shows",
                    name, file.path);
    if (!details.is_function && (!symbol || probe_may_be_data(file.binary, symbol)))
        return fail(failure, EOPNOTSUPP, "%s is a label in %s that may be of data", name,
                    file.path);
    probe.address += details.local_entry;
    return add_if_safe(probes, file, name, probe, false, failure);
}

static void find_by_address(struct search *search, struct binary *binary)
{
    char *end;
    uint64_t address = strtoull(search->name, &end, 16);
    const struct symbol *symbol = *end ? NULL : binary_symbol_at(binary, address);

    if (symbol && symbol->address == address) {
        search->best = MATCH_EXACT;
        *memory_append(search->found, search->count, search->capacity) = *symbol;
    }
}

/* A library keeps old versions of a function, such as glibc's pthread_cond_wait, under its name. */
static void prefer_current_version(struct search *search, const struct elf_file *file)
{
    size_t kept = 0;

    for (size_t i = 0; search->count > 1 && i < search->count; i++)
        if (!elf_symbols_details(file, search->found[i].address).is_obsolete)
            search->found[kept++] = search->found[i];
    if (kept)
        search->count = kept;
}

static int add_function(struct probe_list *probes, struct probed_file file, const char *name,
                        enum probe_role role, struct names *near, struct failure *failure)
{
    struct symtab *symbols = binary_read_all_names(file.binary);
    struct search search = {name, .best = MATCH_NONE};
    int error;

    if (!strncasecmp(name, "0x", 2))
        find_by_address(&search, file.binary);
    else
        symtab_visit(symbols, consider, &search);
    prefer_current_version(&search, binary_elf_file(file.binary));
    if (search.best > MATCH_OTHER_CASE ||
        (search.best == MATCH_OTHER_CASE && is_inlined(file.binary, name, 0))) {
        error = explain_absence(&search, file, symbols, near, failure);
    } else if (search.count > 1) {
        error = explain_ambiguity(&search, file, failure);
    } else {
        probes->has_other_case = search.best == MATCH_OTHER_CASE;
        probes->has_copies |= (search.has_copies && search.best != MATCH_CLONE) ||
                              is_inlined(file.binary, name, search.found->address);
        error =
            add_entry(probes, file, name, (struct probe){role, search.found->address, 0}, failure);
    }
    free(search.found);
    symtab_free(symbols);
    names_release(near);
    return error;
}

int probe_add_function(struct probe_list *probes, struct probed_file file, const char *name,
                       enum probe_role role, struct failure *failure)
{
    return add_function(probes, file, name, role, &(struct names){0}, failure);
}

int probe_add_point(struct probe_list *probes, struct probed_file file, const char *name,
                    enum probe_role role, struct failure *failure)
{
    size_t count, before = probes->count;
    struct usdt_probe *declared = usdt_read(binary_elf_file(file.binary), &count);
    struct names near = {0};
    const char *provider = NULL;
    int error = 0;

    for (const struct usdt_probe *probe = declared; !error && probe && probe < declared + count;
         probe++) {
        names_add(&near, "%s:%s", probe->provider, probe->name);
        if (!strcasecmp(name, probe->name) || !strcasecmp(name, near.items[near.count - 1])) {
            provider = provider ?: probe->provider;
            error =
                strcmp(provider, probe->provider)
                    ? fail(failure, EINVAL,
                           "%s is ambiguous: both %s and %s declare it; give BINARY:PROVIDER:NAME",
                           name, provider, probe->provider)
                    : add_if_safe(probes, file, name,
                                  (struct probe){role, probe->address, probe->semaphore}, true,
                                  failure);
        }
        names_add(&near, "%s", probe->name);
    }
    free(declared);
    if (!error && probes->count == before)
        return add_function(probes, file, name, role, &near, failure);
    names_release(&near);
    return error;
}
