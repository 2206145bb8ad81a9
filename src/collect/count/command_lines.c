#include "collect/count/command_lines.h"

#include <libiberty/hashtab.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

/* In intervals. A process that sleeps for longer has its line read again when it wakes. */
#define KEEP_IDLE 60
#define KEEP_ENDED 2

struct command_line {
    uint64_t id;
    unsigned intervals_left;
    bool is_past; /* the process has exec'd or ended since */
    char text[];
};

struct command_lines {
    htab_t table;
};

struct command_lines *command_lines_new(void)
{
    struct command_lines *lines = memory_new(1, sizeof(*lines));

    lines->table = memory_id_table();
    return lines;
}

void command_lines_free(struct command_lines *lines)
{
    if (lines)
        htab_delete(lines->table);
    free(lines);
}

/* A process's ID has 53 bits. */
static uint64_t id_of(uint64_t process_id, uint32_t image)
{
    return process_id ^ (uint64_t)image << 53;
}

static struct command_line *find(struct command_lines *lines, uint64_t process_id, uint32_t image)
{
    return htab_find(lines->table, &(uint64_t){id_of(process_id, image)});
}

static struct command_line *put(struct command_lines *lines, uint64_t id, const char *text)
{
    struct command_line *line = memory_new(1, sizeof(*line) + strlen(text) + 1);

    line->id = id;
    line->intervals_left = KEEP_IDLE;
    memcpy(line->text, text, strlen(text) + 1);
    void **slot = htab_find_slot(lines->table, line, INSERT);

    free(*slot);
    return *slot = line;
}

static void retire(struct command_line *line)
{
    if (!line)
        return;
    line->is_past = true;
    line->intervals_left = KEEP_ENDED;
}

char *command_line_text(const char *arguments, size_t size)
{
    size_t length = size;

    /* A process that retitles itself fills the rest of the space with NULs or blanks. */
    while (length && (!arguments[length - 1] || arguments[length - 1] == ' '))
        length--;
    if (!length)
        return NULL;
    char *text = memcpy(memory_new(length + sizeof("..."), 1), arguments, length);

    for (size_t i = 0; i < length; i++)
        text[i] = text[i] ?: ' ';
    if (length + 1 >= COMMAND_LINE_SIZE) /* it may have been cut between two arguments */
        memcpy(text + length, "...", sizeof("..."));
    return text;
}

void command_lines_add(struct command_lines *lines, const struct command_record *record)
{
    char *text = command_line_text(record->arguments, record->size);
    /* A long title runs on into the environment, where only procfs follows it. */
    bool runs_on = text && record->arguments[record->size - 1] && record->size < COMMAND_LINE_SIZE;
    const struct command_line *known = find(lines, record->process_id, record->image);
    bool is_known = runs_on && known && !strncmp(known->text, text, strlen(text));

    if (runs_on)
        memcpy(text + strlen(text), "...", sizeof("..."));
    retire(find(lines, record->process_id, record->image - 1));
    if (text && !is_known)
        put(lines, id_of(record->process_id, record->image), text);
    if (record->is_exit)
        retire(find(lines, record->process_id, record->image));
    free(text);
}

void command_lines_retitle(struct command_lines *lines, const struct identity *who,
                           const char *text)
{
    const struct command_line *known = find(lines, who->process_id, who->image);

    if (!(known && known->is_past) && !find(lines, who->process_id, who->image + 1))
        put(lines, id_of(who->process_id, who->image), text);
}

const char *command_lines_find(struct command_lines *lines, const struct identity *who)
{
    const struct command_line *line = find(lines, who->process_id, who->image);

    return line ? line->text : NULL;
}

static int age(void **slot, void *table)
{
    struct command_line *line = *slot;

    if (!line->intervals_left--)
        htab_clear_slot(table, slot);
    return 1;
}

void command_lines_prune(struct command_lines *lines)
{
    htab_traverse(lines->table, age, lines->table);
}
