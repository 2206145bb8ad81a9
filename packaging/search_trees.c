/* The static libelf and libdw of elfutils 0.192, which is Debian 13's, call these functions and
 * leave them out. Their tree starts with a root for tsearch(3). A lock follows it, which isn't
 * needed, as no two threads here share an ELF file. */
#include <elfutils/version.h>
#include <search.h>
#include <stddef.h>

#if _ELFUTILS_VERSION == 192
/* Weak, for a distribution that has mended its libraries. */
#define SUPPLY(type, name, ...)                   \
    __attribute__((weak)) type name(__VA_ARGS__); \
    type name(__VA_ARGS__)

SUPPLY(void, eu_search_tree_init, void **root)
{
    *root = NULL;
}

SUPPLY(void, eu_tdestroy, void **root, void (*free_key)(void *))
{
    tdestroy(*root, free_key);
    *root = NULL;
}

SUPPLY(void, eu_search_tree_fini, void **root, void (*free_key)(void *))
{
    eu_tdestroy(root, free_key);
}

SUPPLY(void *, eu_tsearch, const void *key, void **root, comparison_fn_t compare)
{
    return tsearch(key, root, compare);
}

SUPPLY(void *, eu_tfind, const void *key, void **root, comparison_fn_t compare)
{
    return tfind(key, root, compare);
}

SUPPLY(void *, eu_tdelete, const void *key, void **root, comparison_fn_t compare)
{
    return tdelete(key, root, compare);
}
#endif
