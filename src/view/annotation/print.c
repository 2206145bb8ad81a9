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

static void print_source(const struct page *page, const struct annotation_line *line)
{
    fprintf(page->out, "%6s %8s  %*s %s %s%s%s\n", "", "", page->address_width, "", line->arrows,
            style(page, FAINT), line->text, style(page, PLAIN));
}

static void print_instruction(const struct page *page, const struct annotation_line *line)
{
    FILE *out = page->out;

    if (line->samples)
        fprintf(out, "%s%5.1f%% %8" PRIu64 "%s", line->share >= HOT_SHARE ? style(page, HOT) : "",
                100 * line->share, line->samples, style(page, PLAIN));
    else
        fprintf(out, "%6s %8s", "", "");
    fprintf(out, "  %*" PRIx64 " %s   ", page->address_width, line->address, line->arrows);
    if (*line->note)
        fprintf(out, "%-*s  # %s\n", TEXT_WIDTH, line->text, line->note);
    else
        fprintf(out, "%s\n", line->text);
}

void annotation_print(const struct annotation *annotation, const char *event, bool colour,
                      FILE *out)
{
    uint64_t last = annotation->lines[annotation->line_count - 1].address;
    int digits = snprintf(NULL, 0, "%" PRIx64, last);
    struct page page = {out, MAX(digits, (int)strlen("ADDRESS")), colour};

    fprintf(out, "%s in %s\n", annotation->function, annotation->module);
    table_print_note(out, "%" PRIu64 " sample%s, %.1f%% of the recorded %s", annotation->samples,
                     annotation->samples == 1 ? "" : "s", 100 * annotation->share, event);
    fprintf(out, "\n%6s %8s  %*s\n", "SHARE", "SAMPLES", page.address_width, "ADDRESS");
    for (size_t i = 0; i < annotation->line_count; i++) {
        if (annotation->lines[i].type == ANNOTATION_SOURCE)
            print_source(&page, &annotation->lines[i]);
        else
            print_instruction(&page, &annotation->lines[i]);
    }
}
