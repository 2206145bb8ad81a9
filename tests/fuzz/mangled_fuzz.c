/* C++ and Rust names. Whatever they hold, they come back soon and within the limit. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "symbol/demangle.h"
#include "symbol/symtab.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *name = memory_check(strndup((const char *)data, MIN(size, SYMBOL_MAX_NAME)));
    char *plain = demangle(name), *parameters = demangle_parameters(name);

    assert(!*plain == !*name && strlen(plain) <= SYMBOL_MAX_NAME + strlen(name));
    assert(strlen(parameters) < SYMBOL_MAX_NAME);
    free(parameters);
    free(plain);
    free(name);
    return 0;
}
