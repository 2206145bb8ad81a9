#include "symbol/perf_map.h"

#include <errno.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "symbol/regular_file.h"

#define TAIL_BYTES 64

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
    int fd;
    size_t consumed;
    char tail[TAIL_BYTES]; /* the last bytes consumed, which tell a rewrite from an append */
    size_t tail_length;
    struct line *newest;
    void *pieces;
};

int perf_map_open(struct perf_map **map, int root_fd, int pid, uid_t owner)
{
    struct stat status;
    char path[48];

    *map = NULL;
    snprintf(path, sizeof(path), "/tmp/perf-%d.map", pid);
    int fd = regular_file_open(root_fd, path, false);
    if (fd < 0)
        return fd;
    if (fstat(fd, &status) || (status.st_uid != owner && status.st_uid) || status.st_nlink > 1) {
        close(fd);
        return -EPERM;
    }
    *map = memory_new(1, sizeof(**map));
    (*map)->fd = fd;
    perf_map_refresh(*map);
    return 0;
}

static void forget(struct perf_map *map)
{
    tdestroy(map->pieces, free);
    for (struct line *line = map->newest, *older; line; line = older) {
        older = line->older;
        free(line);
    }
    *map = (struct perf_map){.fd = map->fd};
}

void perf_map_close(struct perf_map *map)
{
    if (!map)
        return;
    forget(map);
    close(map->fd);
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

static bool was_rewritten(const struct perf_map *map)
{
    char tail[TAIL_BYTES];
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

void perf_map_refresh(struct perf_map *map)
{
    struct stat status;

    if (fstat(map->fd, &status))
        return;
    if (was_rewritten(map))
        forget(map);
    size_t size = MIN(status.st_size, PERF_MAP_MAX_BYTES);
    if (size <= map->consumed)
        return;
    char *text = memory_new(size - map->consumed, 1);
    ssize_t length = pread(map->fd, text, size - map->consumed, map->consumed);
    if (length > 0)
        consume(map, text, length);
    free(text);
}

const struct symbol *perf_map_find(const struct perf_map *map, uint64_t address)
{
    struct piece key = {address, address, NULL};
    struct piece **found = tfind(&key, &map->pieces, compare_pieces);

    return found ? (*found)->symbol : NULL;
}
