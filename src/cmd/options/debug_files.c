/* --debug-dir, for the commands that name code after it was recorded. */
#include <stdlib.h>
#include <unistd.h>

#include "cmd/options/options.h"
#include "symbol/debug_search.h"

#define OPTION_DEBUG_DIR 0x1900

static const struct argp_option options[] = {
    {"debug-dir", OPTION_DEBUG_DIR, "DIR", 0,
     "Take names from the debug files or unstripped copies under DIR, or from one such file. It "
     "can be repeated. The servers in DEBUGINFOD_URLS are asked next",
     0},
    {0},
};

static error_t parse_option(int key, char *path, struct argp_state *state)
{
    struct debug_search **search = state->input;
    struct failure failure;

    if (key == ARGP_KEY_INIT) {
        *search = debug_search_new();
        /* A download can take minutes. The client then draws its own progress. */
        if (isatty(STDERR_FILENO))
            setenv("DEBUGINFOD_PROGRESS", "1", false);
    } else if (key != OPTION_DEBUG_DIR) {
        return ARGP_ERR_UNKNOWN;
    } else if (debug_search_add(*search, path, &failure)) {
        options_refuse("--debug-dir: %s", failure.message);
    }
    return 0;
}

const struct argp debug_files_argp = {.options = options, .parser = parse_option};
