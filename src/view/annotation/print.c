#include "view/annotation/annotation.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "view/print/table.h"

#define HOT_SHARE 0.05
#define TEXT_WIDTH 30

#define HOT "\033[1;31m"
#define FAINT "\033[2m"
#define PLAIN "\033[0m"

struct page {
    FILE *out;
    int address_width;
    bool colour;
};

static const char *style(const struct page *page, const char *code)
{
    return page->colour ? code : "";
}

static void print_text(const struct page *page, const struct annotation_line *line)
{
    bool faint = line->type != ANNOTATION_INSTRUCTION && line->arrows;

    fputs(faint ? style(page, FAINT) : "", page->out);
    if (*line->note)
        fprintf(page->out, "%-*s  # %s", TEXT_WIDTH, line->text, line->note);
    else
        fputs(line->text, page->out);
    fprintf(page->out, "%s\n", faint ? style(page, PLAIN) : "");
}

static void print_weight(const struct page *page, const struct annotation_line *line)
{
    bool hot = line->share >= HOT_SHARE && line->type != ANNOTATION_FOLD;

    if (line->samples)
        fprintf(page->out, "%s%5.1f%% %8" PRIu64 "%s", hot ? style(page, HOT) : "",
                100 * line->share, line->samples, style(page, PLAIN));
    else
        fprintf(page->out, "%6s %8s", "", "");
}

static void print_line(const struct page *page, const struct annotation_line *line)
{
    print_weight(page, line);
    if (line->type == ANNOTATION_INSTRUCTION)
        fprintf(page->out, "  %*" PRIx64 " %s   ", page->address_width, line->address,
                line->arrows);
    else
        fprintf(page->out, "  %*s %s ", page->address_width, "", line->arrows);
    print_text(page, line);
}

static void print_heading(const struct page *page, const char *last)
{
    fprintf(page->out, "\n%6s %8s  %*s  %s\n", "SHARE", "SAMPLES", page->address_width, "ADDRESS",
            last);
}

static void print_hot_lines(const struct page *page, const struct annotation *annotation)
{
    if (annotation->hot_line_count)
        print_heading(page, "HOTTEST LINES");
    for (size_t i = 0; i < annotation->hot_line_count; i++) {
        print_weight(page, &annotation->hot_lines[i]);
        fprintf(page->out, "  %*" PRIx64 "  ", page->address_width,
                annotation->hot_lines[i].address);
        print_text(page, &annotation->hot_lines[i]);
    }
}

void annotation_print(const struct annotation *annotation, const char *event, bool colour,
                      FILE *out)
{
    uint64_t last = annotation->lines[annotation->line_count - 1].address;
    int digits = snprintf(NULL, 0, "%" PRIx64, last);
    struct page page = {out, MAX(digits, (int)strlen("ADDRESS")), colour};
    bool is_folded = false;

    fprintf(out, "%s in %s\n", annotation->function, annotation->module);
    table_print_note(out, "%" PRIu64 " sample%s, %.1f%% of the recorded %s", annotation->samples,
                     annotation->samples == 1 ? "" : "s", 100 * annotation->share, event);
    if (annotation->counts)
        table_print_note(out, "%s", annotation->counts);
    print_hot_lines(&page, annotation);
    print_heading(&page, "CODE");
    for (size_t i = 0; i < annotation->line_count; i++) {
        print_line(&page, &annotation->lines[i]);
        is_folded |= annotation->lines[i].type == ANNOTATION_FOLD;
    }
    if (is_folded)
        table_print_note(out, "Colder code is folded; --all shows it.");
}
