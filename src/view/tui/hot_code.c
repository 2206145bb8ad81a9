#include "view/tui/hot_code.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "analysis/sampled_counts.h"

#define PART_WIDTH 5

void hot_code_release(struct hot_code *code)
{
    free(code->functions.entries);
    free(code->branches.entries);
    profile_free(code->profile);
}

/* Samples don't say which CPU they were taken on. */
static bool belongs(const struct identity *who, void *context)
{
    const struct task_ref *task = context;

    return identity_equal(&task->who, who, task->keys & ~KEY_CPU);
}

static bool same_function(const struct profile_function *a, const struct profile_function *b)
{
    return a->identity.start == b->identity.start &&
           !strcmp(a->identity.plain, b->identity.plain) &&
           !strcmp(a->binary->path, b->binary->path);
}

static bool same_location(const struct profile_location *a, const struct profile_location *b)
{
    return a->address == b->address && same_function(a->function, b->function);
}

const struct function_entry *hot_code_find(const struct hot_code *code,
                                           const struct profile_function *function)
{
    for (size_t i = 0; i < code->functions.count; i++)
        if (same_function(code->functions.entries[i].function, function))
            return &code->functions.entries[i];
    return NULL;
}

static void follow_selections(struct hot_code *code, const struct hot_code *old)
{
    if (old->function_cursor.follows && old->function_cursor.at < old->functions.count) {
        const struct function_entry *entry =
            hot_code_find(code, old->functions.entries[old->function_cursor.at].function);

        if (entry)
            code->function_cursor.at = entry - code->functions.entries;
    }
    if (old->branch_cursor.follows && old->branch_cursor.at < old->branches.count) {
        const struct branch_entry *was = &old->branches.entries[old->branch_cursor.at];

        for (size_t i = 0; i < code->branches.count; i++) {
            const struct branch_entry *entry = &code->branches.entries[i];

            if (same_location(entry->from, was->from) && same_location(entry->to, was->to))
                code->branch_cursor.at = i;
        }
    }
}

void hot_code_add(struct hot_code *code, const struct profile *part, const struct task_ref *task,
                  bool afresh)
{
    struct hot_code old = *code;

    /* Samples without stacks would make every %TOTAL too low. */
    if (afresh || !code->profile ||
        (part && (part->setup.stacks != code->profile->setup.stacks ||
                  !profile_setup_same_events(&part->setup, &code->profile->setup))))
        code->profile = profile_new();
    else
        old.profile = NULL;
    profile_merge(code->profile, part, belongs, (void *)task);
    profile_count_endings(code->profile, code->endings);
    code->functions = profile_summarize_functions(code->profile);
    if (code->by_total)
        profile_sort_by_total(&code->functions);
    code->branches = profile_summarize_branches(code->profile, BRANCHES_BY_MISPREDICTS);
    follow_selections(code, &old);
    cursor_fit(&code->function_cursor, code->functions.count, (int)old.function_cursor.page);
    cursor_fit(&code->branch_cursor, code->branches.count, (int)old.branch_cursor.page);
    hot_code_release(&old);
}

void hot_code_turn_order(struct hot_code *code)
{
    code->by_total = !code->by_total;
    code->function_cursor = (struct cursor){.page = code->function_cursor.page};
    hot_code_add(code, NULL, NULL, false);
}

static void draw_function(struct pen pen, const struct function_entry *entry,
                          const struct profile_setup *setup, bool has_ipc, size_t part_count,
                          int name_width)
{
    struct sampled_topdown sampled = sampled_topdown(setup, &entry->self);
    double margin = NAN;

    pane_number(&pen, 7, UNIT_SHARE, entry->share);
    if (setup->stacks)
        pane_number(&pen, 6, UNIT_SHARE, entry->inclusive_share);
    pane_number(&pen, 7, UNIT_COUNT, (double)entry->self.samples);
    if (has_ipc)
        pane_number(&pen, 5, UNIT_RATIO, sampled_ipc_number(setup, &entry->self));
    for (size_t i = 0; i < part_count; i++) {
        struct value part = sampled_part(&sampled, i);

        pane_number(&pen, PART_WIDTH, UNIT_SHARE, part.missing ? NAN : part.number);
        margin = part.missing ? NAN : fmax(margin, part.margin);
    }
    if (part_count)
        pane_number(&pen, PART_WIDTH, UNIT_SHARE, margin);
    pen_left(&pen, name_width, INK_STRONG, entry->function->name);
    pen_printf(&pen, INK_PLAIN, " %s", profile_binary_name(entry->function->binary));
}

void hot_code_draw_functions(struct hot_code *code, const struct task_ref *task,
                             struct pane_place place)
{
    const struct profile *profile = code->profile;
    struct cursor *cursor = &code->function_cursor;
    bool has_ipc = !isnan(profile_weight_ipc(&code->functions.total));
    struct topdown parts = sampled_topdown(&profile->setup, &code->functions.total).topdown;
    struct pen pen = pane_heading(place), title;
    int name_width;

    pen_printf(&pen, INK_PLAIN, "  %%SELF %sSAMPLES %s", profile->setup.stacks ? "%TOTAL " : "",
               has_ipc ? " ~IPC " : "");
    for (size_t i = 0; i < parts.part_count; i++)
        pen_printf(&pen, INK_PLAIN, "%*.*s ", PART_WIDTH, PART_WIDTH, parts.parts[i].part->heading);
    if (parts.part_count)
        pen_printf(&pen, INK_PLAIN, "%*s ", PART_WIDTH, "+/-");
    name_width = MIN(pen_room(&pen) - 16, 100);
    title = pen_take(&pen, name_width);
    pen_text(&title, INK_PLAIN, "FUNCTION (");
    if (profile->setup.unwound && code->endings[ENDING_WHOLE] < code->functions.total.samples)
        pen_printf(&title, INK_PLAIN, "%" PRIu64 "%% whole; ",
                   100 * code->endings[ENDING_WHOLE] / code->functions.total.samples);
    pen_printf(&title, INK_PLAIN, "%s%" PRIu64 " samples of %s",
               task->keys & KEY_CPU ? "all CPUs: " : "", code->functions.total.samples,
               profile->setup.event);
    if (profile->lost.samples)
        pen_printf(&title, INK_PLAIN, ", %" PRIu64 " lost", profile->lost.samples);
    pen_text(&title, INK_PLAIN, ")");
    pen_text(&pen, INK_PLAIN, " BINARY");
    cursor_fit(cursor, code->functions.count, place.height);
    for (size_t i = cursor->top; i < cursor_end(cursor); i++)
        draw_function(pane_line(place, cursor, i), &code->functions.entries[i], &profile->setup,
                      has_ipc, parts.part_count, name_width);
}

/* The name gives way to the address, which tells a function's branches apart. */
static void draw_end(struct pen pen, const struct profile_location *location)
{
    char address[24];
    int width = snprintf(address, sizeof(address), " %" PRIx64 " ", location->address);

    pen_left(&pen, MIN(pen_width(location->function->name), pen_room(&pen) - width), INK_STRONG,
             location->function->name);
    pen_text(&pen, INK_FAINT, address);
}

static void draw_branch(struct pen pen, const struct branch_entry *entry, int end_width)
{
    const struct profile_outcomes *outcomes = &entry->outcomes;
    double judged = (double)(outcomes->mispredicts + outcomes->predicted);

    pane_number(&pen, 7, UNIT_COUNT, judged > 0 ? (double)outcomes->mispredicts : NAN);
    pane_number(&pen, 7, UNIT_SHARE, judged > 0 ? (double)outcomes->mispredicts / judged : NAN);
    pane_number(&pen, 5, UNIT_COUNT, (double)outcomes->count);
    draw_end(pen_take(&pen, end_width), entry->from);
    draw_end(pen, entry->to);
}

void hot_code_draw_branches(struct hot_code *code, struct pane_place place)
{
    struct cursor *cursor = &code->branch_cursor;
    struct pen pen = pane_heading(place);
    int end_width;

    pen_text(&pen, INK_PLAIN, " MISSED %MISSED TAKEN ");
    end_width = MIN(pen_room(&pen) / 2, 80);
    pen_left(&pen, end_width, INK_PLAIN, "BRANCH FROM");
    pen_text(&pen, INK_PLAIN, "TO");
    cursor_fit(cursor, code->branches.count, place.height);
    for (size_t i = cursor->top; i < cursor_end(cursor); i++)
        draw_branch(pane_line(place, cursor, i), &code->branches.entries[i], end_width);
}
