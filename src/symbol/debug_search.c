#include "symbol/debug_search.h"

#include <fts.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "symbol/debuginfod.h"
#include "symbol/elf_file.h"
#include "symbol/regular_file.h"

#define MAX_WALKED 200000 /* files in a place */

struct candidate {
    char *path, *build_id;
};

struct place {
    char *path;
    bool walked, asked, answered;
    struct candidate *candidates;
    size_t count, capacity;
};

struct debug_search {
    struct place *places;
    size_t count, capacity;
    struct debuginfod *servers;
    struct warnings warnings;
};

struct debug_search *debug_search_new(void)
{
    struct debug_search *search = memory_new(1, sizeof(*search));

    search->servers = debuginfod_new(&search->warnings);
    return search;
}

void debug_search_free(struct debug_search *search)
{
    if (!search)
        return;
    for (size_t i = 0; i < search->count; i++) {
        struct place *place = &search->places[i];

        while (place->count--) {
            free(place->candidates[place->count].path);
            free(place->candidates[place->count].build_id);
        }
        free(place->candidates);
        free(place->path);
    }
    free(search->places);
    debuginfod_free(search->servers);
    warnings_release(&search->warnings);
    free(search);
}

int debug_search_add(struct debug_search *search, const char *path, struct failure *failure)
{
    if (access(path, R_OK))
        return fail(failure, errno, "can't read debug files from '%s': %s", path, strerror(errno));
    *memory_append(search->places, search->count, search->capacity) =
        (struct place){.path = memory_strdup(path)};
    return 0;
}

static struct elf_file *open_path(const char *path)
{
    return elf_file_open(regular_file_open(-1, path, true), path, -1);
}

static void add_candidate(struct place *place, const char *path)
{
    struct stat status;

    /* The files of /proc have no size, and reading some of them has effects. */
    if (stat(path, &status) || status.st_size < (off_t)sizeof(Elf32_Ehdr))
        return;
    struct elf_file *file = open_path(path);

    if (file && file->build_id) {
        *memory_append(place->candidates, place->count, place->capacity) =
            (struct candidate){memory_strdup(path), memory_strdup(file->build_id)};
    }
    elf_file_close(file);
}

static void walk(struct place *place, struct warnings *warnings)
{
    FTS *tree = fts_open((char *[]){place->path, NULL},
                         FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_XDEV, NULL);
    size_t walked = 0;

    place->walked = true;
    if (!tree)
        return;
    for (const FTSENT *entry; (entry = fts_read(tree)) && ++walked < MAX_WALKED;)
        if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
            add_candidate(place, entry->fts_path);
    fts_close(tree);
    if (walked == MAX_WALKED)
        warnings_add(warnings, memory_printf("only the first %d files under '%s' were searched",
                                             MAX_WALKED, place->path));
}

/* How well a file serves, from 0 for not at all. */
enum worth {
    WORTH_NOTHING,
    WORTH_SYMBOLS,
    WORTH_ALL,
};

static enum worth worth_of(const struct elf_file *file, const char *build_id,
                           enum debug_wanted wanted)
{
    GElf_Shdr header;

    if (!file || !file->build_id || strcmp(file->build_id, build_id) != 0)
        return WORTH_NOTHING;
    if (wanted == WANTED_CODE)
        return elf_file_has_code(file) ? WORTH_ALL : WORTH_NOTHING;
    /* What dwz(1) moves to a shared file may be strings alone. */
    if (elf_file_has_dwarf(file) || elf_file_section_named(file, ".debug_str", &header))
        return WORTH_ALL;
    return elf_file_section_named(file, ".symtab", &header) ? WORTH_SYMBOLS : WORTH_NOTHING;
}

struct quest {
    const char *build_id;
    enum debug_wanted wanted;
    struct elf_file *best;
    enum worth worth;
};

/* Takes `file`, which may be NULL. Returns whether it is of any use. */
static bool consider(struct quest *quest, struct elf_file *file)
{
    enum worth worth = worth_of(file, quest->build_id, quest->wanted);

    elf_file_close(worth > quest->worth ? quest->best : file);
    if (worth > quest->worth) {
        quest->best = file;
        quest->worth = worth;
    }
    return worth;
}

static void search_place(struct quest *quest, struct place *place, struct warnings *warnings)
{
    char *usual = elf_file_debug_path(place->path, quest->build_id);

    place->asked = true;
    place->answered |= consider(quest, open_path(usual));
    free(usual);
    if (quest->worth < WORTH_ALL && !place->walked)
        walk(place, warnings);
    for (size_t i = 0; i < place->count && quest->worth < WORTH_ALL; i++)
        if (!strcmp(place->candidates[i].build_id, quest->build_id))
            place->answered |= consider(quest, open_path(place->candidates[i].path));
}

static void ask_servers(struct quest *quest, struct debug_search *search)
{
    char *path = NULL;
    int fd =
        debuginfod_fetch(search->servers, quest->build_id, quest->wanted == WANTED_CODE, &path);

    if (fd >= 0 && !consider(quest, elf_file_open(fd, path, -1)))
        warnings_add(&search->warnings,
                     memory_printf("debuginfod gave a damaged or wrong file, now in %s", path));
    free(path);
}

struct elf_file *debug_search_find(struct debug_search *search, const char *build_id,
                                   enum debug_wanted wanted)
{
    struct quest quest = {.build_id = build_id, .wanted = wanted};

    if (!search || !elf_file_is_build_id(build_id))
        return NULL;
    for (size_t i = 0; i < search->count && quest.worth < WORTH_ALL; i++)
        search_place(&quest, &search->places[i], &search->warnings);
    if (!quest.best)
        ask_servers(&quest, search);
    return quest.best;
}

struct warnings *debug_search_warnings(struct debug_search *search)
{
    for (size_t i = 0; i < search->count; i++) {
        struct place *place = &search->places[i];

        if (place->asked && !place->answered)
            warnings_add(&search->warnings,
                         memory_printf("'%s' holds no debug file with the build ID of a binary "
                                       "that needs one",
                                       place->path));
        place->asked = false;
    }
    return &search->warnings;
}
