/* A runtime's perf map. Read as it is written, in pieces, it must give the same names as at once.
 */
#include <assert.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "symbol/perf_map.h"

#define MAP "tmp/perf-1.map"
#define PIECE_BYTES 101
#define PROBES 256

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static char root[] = "/tmp/bpfpmu-fuzz-XXXXXX";
static int root_fd = -1;

static void remove_root(void)
{
    unlinkat(root_fd, MAP, 0);
    unlinkat(root_fd, "tmp", AT_REMOVEDIR);
    rmdir(root);
}

static void make_root(void)
{
    assert(mkdtemp(root));
    root_fd = open(root, O_PATH);
    atexit(remove_root);
    assert(!mkdirat(root_fd, "tmp", 0700));
}

static void compare_at(const struct perf_map *a, const struct perf_map *b, uint64_t address)
{
    const struct symbol *one = perf_map_find(a, address), *other = perf_map_find(b, address);

    assert(!one == !other);
    assert(!one || (address - one->address < one->size && *one->name &&
                    one->address == other->address && !strcmp(one->name, other->name)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (root_fd < 0)
        make_root();
    struct perf_map_place place = {.root_fd = root_fd, .pid = 1, .owner = geteuid()};
    struct perf_map *in_pieces = perf_map_new(place), *at_once = perf_map_new(place);
    int fd = openat(root_fd, MAP, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    bool changed;

    for (size_t at = 0; at < size; at += PIECE_BYTES) {
        assert(write(fd, data + at, MIN(PIECE_BYTES, size - at)) > 0);
        assert(!perf_map_refresh(in_pieces, &changed));
    }
    assert(!perf_map_refresh(at_once, &changed));
    for (uint64_t address = 0; address < PROBES; address++) {
        compare_at(in_pieces, at_once, address);
        compare_at(in_pieces, at_once, ~address);
    }
    perf_map_free(in_pieces);
    perf_map_free(at_once);
    close(fd);
    return 0;
}
