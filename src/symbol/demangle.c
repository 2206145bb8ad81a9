#include "symbol/demangle.h"

#include <setjmp.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "symbol/symtab.h"

/* libiberty has its own. */
#undef ARRAY_SIZE
#include <libiberty/demangle.h>

/* Back references let a short name expand without bound, so the output goes to a fixed buffer. */
struct expansion {
    char text[SYMBOL_MAX_NAME + 1];
    size_t length;
    jmp_buf full;
};

typedef int (*demangler)(const char *name, int options, demangle_callbackref append, void *context);

static void append(const char *piece, size_t length, void *context)
{
    struct expansion *expansion = context;

    if (length > SYMBOL_MAX_NAME - expansion->length)
        longjmp(expansion->full, 1);
    memcpy(expansion->text + expansion->length, piece, length);
    expansion->length += length;
    expansion->text[expansion->length] = '\0';
}

static bool expand(demangler run, const char *name, int options, struct expansion *expansion)
{
    expansion->length = 0;
    if (setjmp(expansion->full))
        return false;
    return run(name, options, append, expansion) && expansion->length;
}

char *demangle(const char *name)
{
    struct expansion expansion;
    const char *stub = strchrnul(name, '@');
    char *mangled = memory_check(strndup(name, stub - name));
    /* Rust's older names are valid C++ names too, so Rust goes first. */
    bool rust = expand(rust_demangle_callback, mangled, DMGL_NO_OPTS, &expansion);
    bool known = rust || expand(cplus_demangle_v3_callback, mangled, DMGL_NO_OPTS, &expansion);

    free(mangled);
    return known ? memory_printf("%s%s", expansion.text, stub) : memory_strdup(name);
}

char *demangle_parameters(const char *name)
{
    struct expansion plain, whole;
    char *mangled = memory_check(strndup(name, strchrnul(name, '@') - name));
    bool known = !expand(rust_demangle_callback, mangled, DMGL_NO_OPTS, &plain) &&
                 expand(cplus_demangle_v3_callback, mangled, DMGL_NO_OPTS, &plain) &&
                 expand(cplus_demangle_v3_callback, mangled, DMGL_PARAMS | DMGL_RET_DROP, &whole) &&
                 strncmp(whole.text, plain.text, plain.length) == 0;

    free(mangled);
    return memory_strdup(known ? whole.text + plain.length : "");
}
