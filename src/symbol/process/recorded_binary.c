#include "symbol/process/recorded_binary.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "symbol/demangle.h"
#include "symbol/process/procfs.h"

#define REMEDY "; name the recorded build with --binary"

static const char *or_none(const char *build_id)
{
    return build_id && *build_id ? build_id : "none";
}

static bool same_build(const struct binary *binary, const struct profile_binary *recorded)
{
    return !strcmp(or_none(binary_build_id(binary)), or_none(recorded->build_id));
}

/* Closes the binary if it is another build. */
static int check_build(struct binary **binary, const char *path,
                       const struct profile_binary *recorded, struct failure *failure)
{
    if (same_build(*binary, recorded))
        return 0;
    int error = fail(failure, ESTALE,
                     "%s isn't the file that was sampled: its build ID is %s, not %s" REMEDY, path,
                     or_none(binary_build_id(*binary)), or_none(recorded->build_id));
    binary_close(*binary);
    *binary = NULL;
    return error;
}

static int open_checked(struct binary **binary, const char *path, int root_fd,
                        const struct profile_binary *recorded, struct failure *failure)
{
    struct failure cause;
    int error = strcmp(path, "[vdso]") ? binary_open(binary, path, root_fd, &cause)
                                       : binary_open_vdso(binary, &cause);

    if (error)
        return fail(failure, -error, "%s" REMEDY, cause.message);
    return check_build(binary, path, recorded, failure);
}

/* In its container, or still running after it was replaced. */
static bool open_through_process(struct binary **binary, const struct profile_binary *recorded,
                                 int pid)
{
    struct failure ignored;
    char path[32];

    snprintf(path, sizeof(path), "/proc/%d/root", pid);
    int root_fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root_fd < 0)
        return false;
    snprintf(path, sizeof(path), "/proc/%d/exe", pid);
    bool found = !open_checked(binary, recorded->path, root_fd, recorded, &ignored) ||
                 (*recorded->build_id && !open_checked(binary, path, -1, recorded, &ignored));
    close(root_fd);
    return found;
}

int recorded_binary_open(struct binary **binary, const struct profile_binary *recorded, int pid,
                         struct failure *failure)
{
    if (pid && open_through_process(binary, recorded, procfs_live_thread("/proc", pid)))
        return 0;
    return open_checked(binary, recorded->path, -1, recorded, failure);
}

int recorded_binary_identify(struct binary **binary, const struct profile_binary **recorded,
                             const struct profile *profile, const char *path,
                             struct failure *failure)
{
    const struct profile_binary *namesake = NULL;
    int error = binary_open(binary, path, -1, failure);

    if (error)
        return error;
    *recorded = NULL;
    for (size_t i = 0; i < profile->binaries.count; i++) {
        const struct profile_binary *candidate = profile->binaries.items[i];
        bool named = !strcmp(profile_binary_name(candidate), basename(path));

        if (candidate->type != BINARY_FILE)
            continue;
        if (named)
            namesake = candidate;
        /* Without a build ID, only the name is left to go by. */
        if (same_build(*binary, candidate) && (named || (*candidate->build_id && !*recorded)))
            *recorded = candidate;
    }
    if (*recorded)
        return 0;
    if (namesake)
        return check_build(binary, path, namesake, failure);
    error = fail(failure, ESTALE, "%s wasn't sampled: no recorded file has its build ID (%s)", path,
                 or_none(binary_build_id(*binary)));
    binary_close(*binary);
    *binary = NULL;
    return error;
}

bool recorded_binary_has_function(const struct symbol *symbol,
                                  const struct profile_function *function)
{
    if (!symbol)
        return false;
    char *plain = demangle(symbol->name), *valid = text_utf8(plain);
    bool same = !strcmp(valid, function->identity.plain);

    free(valid);
    free(plain);
    return same;
}
