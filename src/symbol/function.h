/* From a symbol to a profile's function. */
#pragma once

#include "model/profile.h"
#include "symbol/inline_tree.h"
#include "symbol/symtab.h"

/* Finds or adds it. Symbols that share a name stay apart. A NULL symbol is the unnamed code. */
const struct profile_function *function_of_symbol(struct profile *profile,
                                                  const struct profile_binary *binary,
                                                  const struct symbol *symbol);
/* The same for the function of an inlined call. */
const struct profile_function *function_of_inlined(struct profile *profile,
                                                   const struct profile_binary *binary,
                                                   const struct inlined_call *call);
