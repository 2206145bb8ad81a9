#include "symbol/perf_map.h"

#include <errno.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "symbol/regular_file.h"

#define TAIL_BYTES 64
#define CLOCK_SLACK_S 2 /* between a file's times and a process's */

struct line {
    struct line *older;
    struct symbol symbol;
    char name[];
};

/* The part of a line that no newer line covers. Pieces never overlap. */
struct piece {
    uint64_t first, last;
    const struct symbol *symbol;
};

struct perf_map {
    struct perf_map_place place;
    int fd;
    struct stat seen; /* at the last refresh */
    size_t consumed;
    char tail[TAIL_BYTES]; /* the last bytes consumed, which tell a rewrite from an append */
    size_t tail_length;
    struct line *newest;
    void *pieces;
};

struct perf_map *perf_map_new(struct perf_map_place place)
{
    struct perf_map *map = memory_new(1, sizeof(*map));

    *map = (struct perf_map){.place = place, .fd = -1};
    return map;
}

static void forget(struct perf_map *map)
{
    tdestroy(map->pieces, free);
    while (map->newest) {
        struct line *line = map->newest;

        map->newest = line->older;
        free(line);
    }
    map->pieces = NULL;
    map->seen = (struct stat){0};
    map->consumed = map->tail_length = 0;
}

void perf_map_free(struct perf_map *map)
{
    if (!map)
        return;
    forget(map);
    file_close(map->fd);
    free(map);
}

/* Pieces that overlap are equal. */
static int compare_pieces(const void *left, const void *right)
{
    const struct piece *a = left, *b = right;

    return a->last < b->first ? -1 : a->first > b->last;
}

static void insert_piece(struct perf_map *map, struct piece piece)
{
    struct piece *copy = memory_new(1, sizeof(*copy));

    *copy = piece;
    memory_check(tsearch(copy, &map->pieces, compare_pieces));
}

static void overlay(struct perf_map *map, const struct symbol *symbol)
{
    struct piece new = {symbol->address, symbol->address + symbol->size - 1, symbol};

    for (struct piece **found; (found = tfind(&new, &map->pieces, compare_pieces));) {
        struct piece *old = *found;

        tdelete(old, &map->pieces, compare_pieces);
        if (old->first < new.first)
            insert_piece(map, (struct piece){old->first, new.first - 1, old->symbol});
        if (old->last > new.last)
            insert_piece(map, (struct piece){new.last + 1, old->last, old->symbol});
        free(old);
    }
    insert_piece(map, new);
}

static bool take_hex(char **text, uint64_t *number)
{
    errno = 0;
    *number = strtoull(*text, text, 16);
    return !errno && (**text == ' ' || **text == '\t');
}

static void add_line(struct perf_map *map, char *text)
{
    uint64_t address, size;

    if (!take_hex(&text, &address) || !take_hex(&text, &size) || address + size <= address)
        return;
    text = text_trim(text);
    size_t length = strnlen(text, SYMBOL_MAX_NAME);
    if (!length)
        return;
    struct line *line = memory_new(1, sizeof(*line) + length + 1);
    memcpy(line->name, text, length);
    line->symbol = (struct symbol){.address = address, .size = size, .name = line->name};
    line->older = map->newest;
    map->newest = line;
    overlay(map, &line->symbol);
}

static bool was_rewritten(const struct perf_map *map, const struct stat *now)
{
    char tail[TAIL_BYTES];

    if (now->st_size == map->seen.st_size)
        return memcmp(&now->st_mtim, &map->seen.st_mtim, sizeof(now->st_mtim)) != 0;
    ssize_t length = pread(map->fd, tail, map->tail_length, map->consumed - map->tail_length);

    return length != (ssize_t)map->tail_length || memcmp(tail, map->tail, length) != 0;
}

/* A line without its newline may be half written, and waits for the next refresh. */
static void consume(struct perf_map *map, char *text, size_t length)
{
    char *last = memrchr(text, '\n', length);

    if (!last)
        return;
    length = last + 1 - text;
    map->consumed += length;
    map->tail_length = MIN(length, TAIL_BYTES);
    memcpy(map->tail, last + 1 - map->tail_length, map->tail_length);
    while (text <= last) {
        char *end = rawmemchr(text, '\n');

        *end = '\0';
        add_line(map, text);
        text = end + 1;
    }
}

static int check_file(const struct perf_map_place *place, int fd, struct stat *status)
{
    if (fstat(fd, status))
        return -errno;
    if ((status->st_uid != place->owner && status->st_uid) || status->st_nlink > 1)
        return -EPERM;
    return status->st_mtime < (time_t)(place->started / NS_PER_S) - CLOCK_SLACK_S ? -ESTALE : 0;
}

/* A runtime may write a new map and rename it into place. */
static int follow_path(struct perf_map *map)
{
    struct stat status;
    char path[48];

    snprintf(path, sizeof(path), "/tmp/perf-%d.map", map->place.pid);
    int fd = regular_file_open(map->place.root_fd, path, false);

    if (fd < 0)
        return fd;
    int error = check_file(&map->place, fd, &status);

    if (error ||
        (map->fd >= 0 && status.st_ino == map->seen.st_ino && status.st_dev == map->seen.st_dev)) {
        close(fd);
        return error;
    }
    forget(map);
    file_close(map->fd);
    map->fd = fd;
    return 0;
}

static bool read_up_to(struct perf_map *map, size_t size)
{
    size_t before = map->consumed;
    char *text = memory_new(size - before, 1);
    ssize_t length = pread(map->fd, text, size - before, before);

    if (length > 0)
        consume(map, text, length);
    free(text);
    return map->consumed > before;
}

int perf_map_refresh(struct perf_map *map, bool *changed)
{
    struct stat status;
    int error = follow_path(map);

    if (map->fd < 0)
        return error;
    if (fstat(map->fd, &status))
        return -errno;
    if (was_rewritten(map, &status))
        forget(map);
    size_t size = MIN(status.st_size, PERF_MAP_MAX_BYTES);

    if (size > map->consumed && status.st_size != map->seen.st_size && read_up_to(map, size))
        *changed = true;
    map->seen = status;
    return status.st_size > PERF_MAP_MAX_BYTES ? -EFBIG : 0;
}

const struct symbol *perf_map_find(const struct perf_map *map, uint64_t address)
{
    struct piece key = {address, address, NULL};
    struct piece **found = tfind(&key, &map->pieces, compare_pieces);

    return found ? (*found)->symbol : NULL;
}
