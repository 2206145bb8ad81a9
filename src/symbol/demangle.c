#include "symbol/demangle.h"

#include <ctype.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>

#include "base/memory.h"
#include "symbol/symtab.h"

/* libiberty has its own. */
#undef ARRAY_SIZE
#include <libiberty/demangle.h>
#include <libiberty/hashtab.h>

#define PATIENCE_US 100000 /* of CPU time; a real name takes a few */

/* A short name can expand without bound, or keep libiberty busy for hours with no output. So the
 * output goes to a fixed buffer, and the work has a timer. Either limit jumps to `give_up`. */
struct expansion {
    char text[SYMBOL_MAX_NAME + 1];
    size_t length;
};

enum outcome {
    DEMANGLED,
    REFUSED,
    TOO_SLOW,
};

static sigjmp_buf give_up;
static htab_t slow_names; /* as each interval asks for its names again */

typedef int (*demangler)(const char *name, int options, demangle_callbackref append, void *context);

static void append(const char *piece, size_t length, void *context)
{
    struct expansion *expansion = context;

    if (length > SYMBOL_MAX_NAME - expansion->length)
        siglongjmp(give_up, REFUSED);
    if (length) /* Rust's empty identifier comes as NULL */
        memcpy(expansion->text + expansion->length, piece, length);
    expansion->length += length;
    expansion->text[expansion->length] = '\0';
}

/* The silent loops hold no lock and no memory. */
static void run_out_of_time(int signal)
{
    (void)signal;
    siglongjmp(give_up, TOO_SLOW);
}

static void remember_slow(const char *name)
{
    if (!slow_names)
        slow_names = htab_create_alloc(0, htab_hash_string, htab_eq_string, free, memory_new, free);
    *htab_find_slot(slow_names, name, INSERT) = memory_strdup(name);
}

static void set_timer(suseconds_t microseconds)
{
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = microseconds}, NULL);
}

static enum outcome attempt(demangler run, const char *name, int options,
                            struct expansion *expansion)
{
    switch (sigsetjmp(give_up, false)) {
    case 0:
        set_timer(PATIENCE_US);
        return run(name, options, append, expansion) ? DEMANGLED : REFUSED;
    case TOO_SLOW:
        return TOO_SLOW;
    default:
        return REFUSED;
    }
}

static bool expand(demangler run, const char *name, int options, struct expansion *expansion)
{
    struct sigaction action = {.sa_handler = run_out_of_time, .sa_flags = SA_NODEFER}, before;

    if (*name != '_' || !isupper((unsigned char)name[1]) ||
        (slow_names && htab_find(slow_names, name)))
        return false;
    expansion->length = 0;
    sigaction(SIGVTALRM, &action, &before);
    enum outcome outcome = attempt(run, name, options, expansion);

    set_timer(0);
    sigaction(SIGVTALRM, &before, NULL);
    if (outcome == TOO_SLOW)
        remember_slow(name);
    return outcome == DEMANGLED && expansion->length;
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
