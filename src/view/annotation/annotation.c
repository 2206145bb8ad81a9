#include "view/annotation/annotation.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/sampled_counts.h"
#include "base/memory.h"
#include "base/text.h"
#include "symbol/demangle.h"
#include "symbol/source_files.h"
#include "view/annotation/activity.h"
#include "view/annotation/arrows.h"
#include "view/annotation/folding.h"
#include "view/annotation/hot_lines.h"

#define MNEMONIC_WIDTH 7
#define MAX_SOURCE_BYTES 200

struct builder {
    struct annotation *annotation;
    const struct function_lookup *lookup;
    const struct disassembly *code;
    struct source_files *sources; /* NULL: leave them out */
    char *place;                  /* tells the last source line shown from others */
    long place_line;
    long *line_of; /* by instruction */
};

/* Frees `text`. */
static char *made_safe(char *text)
{
    for (char *tab = text; (tab = strchr(tab, '\t'));)
        *tab = ' ';
    char *safe = text_for_terminal(text);

    free(text);
    return safe;
}

/* Takes the strings. */
static struct annotation_line *add_line(struct annotation *annotation,
                                        enum annotation_line_type type, char *text, char *note)
{
    struct annotation_line *line = &annotation->lines[annotation->line_count++];

    *line = (struct annotation_line){.type = type,
                                     .text = made_safe(text),
                                     .note = made_safe(note),
                                     .target_line = -1,
                                     .source_line = -1};
    return line;
}

/* "inlined: inner <- outer", or empty. */
static char *describe_inlining(struct binary *binary, uint64_t address)
{
    struct inlined_call calls[BINARY_MAX_INLINED];
    size_t count = binary_inlined_at(binary, address, calls);
    char *list = NULL;

    for (size_t i = 0; i < count; i++) {
        /* The innermost has the source line, and the outermost is called by this function. */
        char *name = !i || i == count - 1 ? demangle(calls[i].name) : NULL;

        if (name || i == 1)
            text_append(&list, " <- ", "%s", name ? name : "...");
        free(name);
    }
    char *note = list ? memory_printf("inlined: %s", list) : memory_strdup("");

    free(list);
    return note;
}

/* Returns the line that holds the source of `address`, or -1. */
static long add_source(struct builder *builder, uint64_t address)
{
    struct annotation *annotation = builder->annotation;
    const char *path;
    int number;

    if (!builder->sources || !binary_source_line(builder->lookup->binary, address, &path, &number))
        return -1;
    char *note = describe_inlining(builder->lookup->binary, address);
    char *place = memory_printf("%s:%d %s", path, number, note);

    if (text_equal(place, builder->place)) {
        free(note);
    } else {
        const char *text = source_files_line(builder->sources, path, number);

        builder->place_line = (long)annotation->line_count;
        add_line(annotation, ANNOTATION_SOURCE,
                 memory_printf("%s:%d%s%.*s", basename(path), number, *text ? "  " : "",
                               MAX_SOURCE_BYTES, text),
                 note);
    }
    free(builder->place);
    builder->place = place;
    return builder->place_line;
}

/* The instruction that a jump lands on, or -1 if that is in another function. */
static long target_index(const struct disassembly *code, const struct instruction *instruction)
{
    if (!instruction->has_target || instruction->class.kind != INSTRUCTION_JUMP)
        return -1;
    long index = (long)disassembly_count_up_to(code, instruction->target) - 1;
    return index >= 0 && code->instructions[index].address == instruction->target ? index : -1;
}

static char *name_target(const struct builder *builder, const struct instruction *instruction)
{
    uint64_t target = instruction->target;
    const struct symbol *symbol = symtab_find(binary_symbols(builder->lookup->binary), target);

    if (!symbol || target_index(builder->code, instruction) >= 0)
        return memory_printf("%" PRIx64, target);
    char *name = demangle(symbol->name);
    if (target == symbol->address)
        return name;
    char *inside = memory_printf("%s+0x%" PRIx64, name, target - symbol->address);
    free(name);
    return inside;
}

static char *spell(const struct builder *builder, const struct instruction *instruction)
{
    const char *text = instruction->text, *operands = strchrnul(text, ' ');

    if (!*operands && !instruction->has_target)
        return memory_strdup(text);
    char *target = instruction->has_target ? name_target(builder, instruction) : NULL;
    char *spelled = memory_printf("%-*.*s%s%s%s", MNEMONIC_WIDTH, (int)(operands - text), text,
                                  operands, target ? " " : "", target ? target : "");
    free(target);
    return spelled;
}

static void add_instructions(struct builder *builder, const struct activity *activities)
{
    const struct disassembly *code = builder->code;
    struct annotation *annotation = builder->annotation;

    for (size_t i = 0; i < code->count; i++) {
        const struct instruction *instruction = &code->instructions[i];
        long source = add_source(builder, instruction->address);

        builder->line_of[i] = (long)annotation->line_count;
        struct annotation_line *line =
            add_line(annotation, ANNOTATION_INSTRUCTION, spell(builder, instruction),
                     activity_describe(&activities[i], instruction));

        line->address = instruction->address;
        line->source_line = source;
    }
    for (size_t i = 0; i < code->count; i++) {
        long target = target_index(code, &code->instructions[i]);

        if (target >= 0)
            annotation->lines[builder->line_of[i]].target_line = builder->line_of[target];
    }
}

static void add_weights(const struct builder *builder, const struct activity *activities,
                        const struct profile *profile)
{
    struct annotation *annotation = builder->annotation;
    struct profile_weight own = {0}, all = profile_total(profile);

    for (size_t i = 0; i < builder->code->count; i++)
        profile_weight_add(&own, &activities[i].weight);
    char *counts = sampled_counts_describe(&profile->setup, &own);

    annotation->counts = counts ? text_for_terminal(counts) : NULL;
    free(counts);
    annotation->samples = own.samples;
    annotation->share = all.period ? (double)own.period / (double)all.period : 0;
    for (size_t i = 0; i < builder->code->count; i++) {
        struct annotation_line *line = &annotation->lines[builder->line_of[i]];

        line->samples = activities[i].weight.samples;
        line->share = own.period ? (double)activities[i].weight.period / (double)own.period : 0;
        if (line->share > annotation->lines[annotation->hottest_line].share)
            annotation->hottest_line = builder->line_of[i];
    }
}

static struct annotation *build(const struct function_lookup *lookup,
                                const struct disassembly *code,
                                const struct annotation_request *request)
{
    struct annotation *annotation = memory_new(1, sizeof(*annotation));
    struct activity *activities = activities_new(code, lookup);
    struct builder builder = {
        .annotation = annotation,
        .lookup = lookup,
        .code = code,
        .sources = request->no_source ? NULL : source_files_new(),
        .line_of = memory_new(code->count, sizeof(long)),
    };

    annotation->function = text_for_terminal(lookup->name);
    annotation->module = text_for_terminal(lookup->recorded->path);
    /* At most a source line before each instruction. */
    annotation->lines = memory_new(2 * code->count, sizeof(*annotation->lines));
    add_instructions(&builder, activities);
    add_weights(&builder, activities, lookup->profile);
    hot_lines_find(annotation);
    if (request->fold)
        folding_apply(annotation, activities, code->count);
    arrows_draw(annotation, request->ascii);
    activities_free(activities, code->count);
    source_files_free(builder.sources);
    free(builder.place);
    free(builder.line_of);
    return annotation;
}

int annotation_new(struct annotation **annotation, const struct profile *profile,
                   const struct annotation_request *request, struct failure *failure)
{
    struct disassembly code = {0};
    struct function_lookup lookup;
    int error = function_lookup_find(&lookup, profile, request, failure);

    for (size_t i = 0; !error && i < lookup.symbol_count; i++)
        error = disassembly_add(&code, lookup.binary, lookup.symbols[i], failure);
    *annotation = error ? NULL : build(&lookup, &code, request);
    disassembly_release(&code);
    function_lookup_release(&lookup);
    return error;
}

void annotation_free(struct annotation *annotation)
{
    if (!annotation)
        return;
    for (size_t i = 0; i < annotation->line_count; i++) {
        free(annotation->lines[i].arrows);
        free(annotation->lines[i].text);
        free(annotation->lines[i].note);
    }
    for (size_t i = 0; i < annotation->hot_line_count; i++) {
        free(annotation->hot_lines[i].text);
        free(annotation->hot_lines[i].note);
    }
    free(annotation->lines);
    free(annotation->counts);
    free(annotation->function);
    free(annotation->module);
    free(annotation);
}
