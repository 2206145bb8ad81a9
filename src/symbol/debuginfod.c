#include "symbol/debuginfod.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define LIBRARY "libdebuginfod.so.1"
/* The client would wait 90 seconds for a silent server, three times over. */
#define PATIENCE_SECONDS "20"

typedef int (*finder)(void *client, const unsigned char *build_id, int size, char **path);

struct debuginfod {
    struct warnings *warnings;
    bool gave_up;
    void *client;
    finder find_debug_file, find_program;
    void (*end)(void *client);
};

struct debuginfod *debuginfod_new(struct warnings *warnings)
{
    const char *urls = getenv("DEBUGINFOD_URLS");

    if (!urls || !urls[strspn(urls, " ")])
        return NULL;
    struct debuginfod *servers = memory_new(1, sizeof(*servers));

    servers->warnings = warnings;
    return servers;
}

/* The library stays loaded, as it leaves handlers for the exit. */
void debuginfod_free(struct debuginfod *servers)
{
    if (servers && servers->client)
        servers->end(servers->client);
    free(servers);
}

static bool load_client(struct debuginfod *servers)
{
    void *library = dlopen(LIBRARY, RTLD_NOW);

    if (!library)
        return false;
    void *(*begin)(void) = dlsym(library, "debuginfod_begin");

    servers->find_debug_file = dlsym(library, "debuginfod_find_debuginfo");
    servers->find_program = dlsym(library, "debuginfod_find_executable");
    servers->end = dlsym(library, "debuginfod_end");
    setenv("DEBUGINFOD_TIMEOUT", PATIENCE_SECONDS, false);
    setenv("DEBUGINFOD_RETRY_LIMIT", "0", false);
    if (begin && servers->find_debug_file && servers->find_program && servers->end)
        servers->client = begin();
    return servers->client;
}

static int give_up(struct debuginfod *servers, int error, char *why)
{
    servers->gave_up = true;
    warnings_add(servers->warnings, why);
    return error;
}

int debuginfod_fetch(struct debuginfod *servers, const char *build_id, bool program, char **path)
{
    if (!servers || servers->gave_up)
        return -ENOSYS;
    if (!servers->client && !load_client(servers))
        return give_up(
            servers, -ENOSYS,
            memory_strdup("DEBUGINFOD_URLS is set, but " LIBRARY " can't be loaded; "
                          "that takes the package libdebuginfod1, and a bpfpmu that isn't static"));
    /* With a size of 0, the client takes the ID as hex. */
    int fd = (program ? servers->find_program : servers->find_debug_file)(
        servers->client, (const unsigned char *)build_id, 0, path);

    /* Too large is by the user's own DEBUGINFOD_MAXSIZE. */
    if (fd >= 0 || fd == -ENOENT || fd == -EFBIG)
        return fd;
    return give_up(servers, fd,
                   memory_printf("can't fetch debug files from DEBUGINFOD_URLS: %s; some names may "
                                 "be missing",
                                 strerror(-fd)));
}
