#include "symbol/kernel.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"

/* kallsyms gives no sizes. This keeps the last function of all from claiming what follows. */
#define MAX_FUNCTION_BYTES (128 << 10)

struct module {
    char name[64];
    uint64_t start, size; /* from Linux 6.4, the size includes data that lies elsewhere */
    char state;
};

struct modules {
    struct module *items;
    size_t count;
};

/* A function that the kernel made at run time. It owns its strings. */
struct made_code {
    struct made_code *older;
    struct symbol symbol;
    uint64_t since, until; /* `until` is 0 while it is loaded */
};

struct kernel_code {
    const char *procfs;
    bool hidden;
    enum name_gap cause;
    struct symtab *core, *in_modules;
    struct symtab *in_former_modules; /* until the next expiry, after modules came or went */
    struct modules modules;
    bool modules_checked; /* since the last expiry */
    struct made_code *newest;
};

static struct modules read_modules(const char *procfs)
{
    char *text = file_read("%s/modules", procfs);
    struct modules modules = {0};
    size_t capacity = 0;

    /* "nf_tables 372736 12 nft_ct,nft_log, Live 0xffffffffc0201000" */
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        modules.items = memory_grow(modules.items, modules.count, &capacity, sizeof(struct module));
        struct module *module = memset(&modules.items[modules.count], 0, sizeof(*module));

        /* The second letter tells Live from Loading. */
        modules.count += sscanf(line, "%63s %" SCNu64 " %*s %*s %*c%c%*s %" SCNx64, module->name,
                                &module->size, &module->state, &module->start) == 4;
    }
    free(text);
    return modules;
}

static bool same_modules(const struct modules *a, const struct modules *b)
{
    return a->count == b->count &&
           (!a->count || memcmp(a->items, b->items, a->count * sizeof(struct module)) == 0);
}

/* kallsyms lists a module's symbols together, so `*last` is nearly always the one. */
static const struct module *find_module(const struct modules *modules, const char *name,
                                        size_t *last)
{
    for (size_t tried = 0; tried < modules->count; tried++, *last = (*last + 1) % modules->count)
        if (!strcmp(modules->items[*last].name, name))
            return &modules->items[*last];
    return NULL;
}

static bool is_padding_or_mapping_mark(const char *name)
{
    return *name == '$' || !strncmp(name, ".L", 2) || !strncmp(name, "__pfx_", 6);
}

static bool is_made_at_run_time(const char *origin)
{
    return !strcmp(origin, KERNEL_BPF) || !strncmp(origin, "__builtin__", 11);
}

/* "ffffffffc0201000 t nft_do_chain\t[nf_tables]" */
static bool parse_function(char *line, struct symbol *symbol, int *rank)
{
    *symbol = (struct symbol){.address = strtoull(line, &line, 16)};
    const char *type = strtok_r(line, " ", &line);

    symbol->name = strtok_r(NULL, " \t\n", &line);
    symbol->origin = strtok_r(NULL, " \t\n[]", &line);
    if (!symbol->name || !strchr("tTwW", *type) || is_padding_or_mapping_mark(symbol->name))
        return false;
    *rank = (*type == 'T') - 2 * (int)strspn(symbol->name, "_");
    return true;
}

static uint64_t furthest_end(const struct symbol *symbol, const struct module *module)
{
    uint64_t most = MIN(MAX_FUNCTION_BYTES, UINT64_MAX - symbol->address);

    if (module && symbol->address - module->start < module->size)
        most = MIN(most, module->size - (symbol->address - module->start));
    return symbol->address + most;
}

static void add_made(struct kernel_code *code, const struct symbol *symbol, uint64_t time)
{
    struct made_code *made = memory_new(1, sizeof(*made));

    *made = (struct made_code){.older = code->newest, .symbol = *symbol, .since = time};
    made->symbol.name = memory_strdup(symbol->name);
    made->symbol.origin = memory_strdup(symbol->origin);
    code->newest = made;
}

/* Each reaches to the next. `starts` has them all. */
static void guess_sizes(struct kernel_code *code, struct symtab *starts)
{
    symtab_sort(starts);
    for (struct made_code *made = code->newest; made; made = made->older) {
        const struct symbol *symbol = symtab_find(starts, made->symbol.address);

        made->symbol.size = symbol ? symbol->size : 0;
    }
}

/* Only the first reading takes more than the modules. Returns the number of functions listed. */
static size_t read_kallsyms(struct kernel_code *code, bool first)
{
    char *path = memory_printf("%s/kallsyms", code->procfs), *line = NULL;
    FILE *file = fopen(path, "re");
    struct symtab *made = symtab_new();
    size_t capacity = 0, count = 0, last_module = 0;
    struct symbol symbol;
    int rank;

    code->in_modules = symtab_new();
    while (file && getline(&line, &capacity, file) > 0) {
        if (!parse_function(line, &symbol, &rank))
            continue;
        count++;
        if (!symbol.address)
            continue;
        code->hidden = false;
        if (symbol.origin && !is_made_at_run_time(symbol.origin)) {
            const struct module *module = find_module(&code->modules, symbol.origin, &last_module);

            symtab_add(code->in_modules, &symbol, furthest_end(&symbol, module), rank);
        } else if (first) {
            symtab_add(symbol.origin ? made : code->core, &symbol, furthest_end(&symbol, NULL),
                       rank);
            if (symbol.origin)
                add_made(code, &symbol, 0);
        }
    }
    symtab_sort(code->in_modules);
    if (first)
        guess_sizes(code, made);
    symtab_free(made);
    if (file)
        fclose(file);
    free(line);
    free(path);
    return count;
}

struct kernel_code *kernel_code_new(const char *procfs)
{
    struct kernel_code *code = memory_new(1, sizeof(*code));
    char *restriction = file_read("%s/sys/kernel/kptr_restrict", procfs);

    *code = (struct kernel_code){
        .procfs = procfs, .hidden = true, .core = symtab_new(), .modules = read_modules(procfs)};
    if (!read_kallsyms(code, true))
        code->cause = GAP_NO_KALLSYMS;
    else
        code->cause = text_equal(restriction, "2") ? GAP_KPTR_RESTRICT : GAP_NO_CAP_SYSLOG;
    symtab_sort(code->core);
    free(restriction);
    return code;
}

static void drop_made(struct made_code **link)
{
    struct made_code *made = *link;

    *link = made->older;
    free((char *)made->symbol.name);
    free((char *)made->symbol.origin);
    free(made);
}

void kernel_code_free(struct kernel_code *code)
{
    if (!code)
        return;
    while (code->newest)
        drop_made(&code->newest);
    symtab_free(code->core);
    symtab_free(code->in_modules);
    symtab_free(code->in_former_modules);
    free(code->modules.items);
    free(code);
}

bool kernel_code_is_hidden(const struct kernel_code *code, enum name_gap *cause)
{
    *cause = code->cause;
    return code->hidden;
}

static struct made_code *loaded_at(const struct kernel_code *code, uint64_t address)
{
    struct made_code *made = code->newest;

    while (made && (made->until || made->symbol.address != address))
        made = made->older;
    return made;
}

void kernel_code_unload(struct kernel_code *code, uint64_t address, uint64_t time)
{
    struct made_code *made = loaded_at(code, address);

    if (made)
        made->until = time;
}

void kernel_code_load(struct kernel_code *code, const struct symbol *symbol, uint64_t time)
{
    kernel_code_unload(code, symbol->address, time);
    add_made(code, symbol, time);
}

void kernel_code_measure(struct kernel_code *code, const struct symbol *symbol, size_t tag_length)
{
    struct made_code *made = loaded_at(code, symbol->address);

    if (made && !strncmp(made->symbol.name, symbol->name, tag_length)) {
        made->symbol.size = symbol->size;
        return;
    }
    kernel_code_unload(code, symbol->address, 1);
    add_made(code, symbol, 0);
}

static const struct symbol *find_made(const struct kernel_code *code, uint64_t address,
                                      uint64_t time)
{
    for (const struct made_code *made = code->newest; made; made = made->older)
        if (address - made->symbol.address < made->symbol.size && made->since <= time &&
            (!made->until || time < made->until))
            return &made->symbol;
    return NULL;
}

/* The kernel sends no word of modules. Their list is cheap to read, and kallsyms isn't. */
static void check_modules(struct kernel_code *code)
{
    struct modules now = read_modules(code->procfs), before = code->modules;

    code->modules = now;
    if (!same_modules(&now, &before)) {
        code->in_former_modules = code->in_modules;
        read_kallsyms(code, false);
    }
    free(before.items);
}

static const struct symbol *find_in_modules(struct kernel_code *code, uint64_t address)
{
    if (!code->modules_checked && !code->hidden)
        check_modules(code);
    code->modules_checked = true;

    const struct symbol *now = symtab_find(code->in_modules, address);
    const struct symbol *former = symtab_find(code->in_former_modules, address);

    /* One module has taken another's place, and nothing says when. */
    if (now && former && (now->address != former->address || strcmp(now->name, former->name) != 0))
        return NULL;
    return now ?: former;
}

const struct symbol *kernel_code_find(struct kernel_code *code, uint64_t address, uint64_t time)
{
    if (!code)
        return NULL;
    const struct symbol *core = symtab_find(code->core, address);

    if (core)
        return core;
    const struct symbol *made = find_made(code, address, time);
    const struct symbol *in_module = find_in_modules(code, address);

    /* Where both claim it, the one that starts further off has a size that was guessed too large.
     */
    return !made || (in_module && in_module->address > made->address) ? in_module : made;
}

void kernel_code_expire(struct kernel_code *code, uint64_t time)
{
    if (!code)
        return;
    for (struct made_code **link = &code->newest; *link;) {
        if ((*link)->until && (*link)->until < time)
            drop_made(link);
        else
            link = &(*link)->older;
    }
    symtab_free(code->in_former_modules);
    code->in_former_modules = NULL;
    code->modules_checked = false;
}
