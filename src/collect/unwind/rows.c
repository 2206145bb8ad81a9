#include "collect/unwind/rows.h"

#include <libiberty/hashtab.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"

#define MAX_RULES (1 << RULE_NUMBER_BITS)

struct numbered_rule {
    struct unwind_rule rule;
    uint32_t number;
};

struct rows {
    uint64_t base;
    uint32_t size, pages;
    uint32_t *words; /* the header, the directory, and the rows so far */
    size_t count, capacity;
    uint32_t pages_begun;
    htab_t rules;
    uint32_t last_number; /* of the last row written */
    /* Held back, as the next may replace it. */
    uint32_t pending_offset;
    struct unwind_rule pending;
};

static hashval_t rule_hash(const void *rule)
{
    uint64_t halves[2];

    memcpy(halves, rule, sizeof(halves));
    return (halves[0] * 0x9e3779b97f4a7c15ULL + halves[1]) * 0xc2b2ae3d27d4eb4fULL >> 32;
}

static int rule_equal(const void *a, const void *b)
{
    return !memcmp(a, b, sizeof(struct unwind_rule));
}

static uint32_t number_of(struct rows *rows, const struct unwind_rule *rule)
{
    const struct numbered_rule *known = htab_find(rows->rules, rule);
    size_t count = htab_elements(rows->rules);

    if (known)
        return known->number;
    if (count == MAX_RULES)
        return 0;
    struct numbered_rule *added = memory_new(1, sizeof(*added));

    *added = (struct numbered_rule){*rule, count};
    *htab_find_slot(rows->rules, rule, INSERT) = added;
    return count;
}

struct rows *rows_new(uint64_t base, uint32_t size)
{
    struct rows *rows = memory_new(1, sizeof(*rows));

    rows->base = base;
    rows->size = size;
    rows->pages = (size >> CODE_PAGE_BITS) + 1;
    rows->count = rows->capacity = HEADER_WORDS + rows->pages + 1;
    rows->words = memory_new(rows->capacity, sizeof(uint32_t));
    rows->rules = htab_create_alloc(256, rule_hash, rule_equal, free, memory_new, free);
    rows->last_number = MAX_RULES;
    /* Number 0, which also stands in for the rules that have no number. */
    number_of(rows, &(struct unwind_rule){.kind = RULE_DAMAGED});
    return rows;
}

static void begin_pages(struct rows *rows, uint32_t last)
{
    while (rows->pages_begun <= last)
        rows->words[HEADER_WORDS + rows->pages_begun++] = rows->count;
}

static void write_pending(struct rows *rows)
{
    uint32_t number = number_of(rows, &rows->pending);

    if (number == rows->last_number)
        return;
    begin_pages(rows, rows->pending_offset >> CODE_PAGE_BITS);
    *memory_append(rows->words, rows->count, rows->capacity) =
        (rows->pending_offset & CODE_PAGE_MASK) << RULE_NUMBER_BITS | number;
    rows->last_number = number;
}

void rows_add(struct rows *rows, uint64_t address, const struct unwind_rule *rule)
{
    uint64_t offset = address - rows->base;

    if (offset > rows->size || offset < rows->pending_offset)
        return;
    if (offset > rows->pending_offset)
        write_pending(rows);
    rows->pending_offset = offset;
    rows->pending = *rule;
}

static int place_rule(void **slot, void *rules)
{
    const struct numbered_rule *known = *slot;

    ((struct unwind_rule *)rules)[known->number] = known->rule;
    return 1;
}

struct unwind_table rows_finish(struct rows *rows)
{
    write_pending(rows);
    begin_pages(rows, rows->pages);
    struct unwind_header header = {.pages = rows->pages, .rules = roundup(rows->count, RULE_WORDS)};
    size_t count =
        roundup(header.rules + htab_elements(rows->rules) * RULE_WORDS, TABLE_BLOCK_WORDS);
    struct unwind_table table = {memory_resize(rows->words, count, sizeof(uint32_t)),
                                 count * sizeof(uint32_t), .base = rows->base};

    memset(table.words + rows->count, 0, (count - rows->count) * sizeof(uint32_t));
    memcpy(table.words, &header, sizeof(header));
    htab_traverse_noresize(rows->rules, place_rule, table.words + header.rules);
    htab_delete(rows->rules);
    free(rows);
    return table;
}
