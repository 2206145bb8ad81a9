#include "symbol/function.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "symbol/demangle.h"

const struct profile_function *function_of_symbol(struct profile *profile,
                                                  const struct profile_binary *binary,
                                                  const struct symbol *symbol)
{
    if (!symbol)
        return profile_add_function(profile, binary, NULL);
    char *plain = demangle(symbol->name), *parameters = demangle_parameters(symbol->name);
    struct function_identity identity = {
        .plain = plain,
        .parameters = parameters,
        .source = binary->type == BINARY_FILE ? symbol->origin : NULL,
        .start = symbol->address,
    };
    const struct profile_function *function = profile_identify_function(profile, binary, identity);

    free(plain);
    free(parameters);
    return function;
}

const struct profile_function *function_of_inlined(struct profile *profile,
                                                   const struct profile_binary *binary,
                                                   const struct inlined_call *call)
{
    char *name = memory_check(strndup(call->name, SYMBOL_MAX_NAME));
    char *plain = demangle(name), *parameters = demangle_parameters(name);
    char *source = call->file ? memory_printf("%s:%d", basename(call->file), call->line) : NULL;
    const struct profile_function *function = profile_identify_function(
        profile, binary,
        (struct function_identity){
            .plain = plain, .parameters = parameters, .source = source, .inlined = true});

    free(name);
    free(plain);
    free(parameters);
    free(source);
    return function;
}
