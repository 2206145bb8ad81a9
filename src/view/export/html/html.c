/* One page that needs nothing else. Names reach it only as JSON, and page.js shows them as text. */
#include <stdlib.h>
#include <string.h>

#include "arch/part.h"
#include "base/memory.h"
#include "view/export/html/page_data.h"

#define EMBED(name, path)                                                             \
    __asm__(".pushsection .rodata\n.hidden " #name "\n.globl " #name "\n" #name ":\n" \
            ".incbin \"" path "\"\n.byte 0\n.popsection");                            \
    extern const char(name)[] __attribute__((visibility("hidden")))

EMBED(page_style, "src/view/export/html/page.css");
EMBED(page_script, "src/view/export/html/page.js");
EMBED(page_chart_script, "src/view/export/html/page_chart.js");
EMBED(page_flame_script, "src/view/export/html/page_flame.js");

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
    "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta name=\"generator\" content=\"bpfpmu " BPFPMU_VERSION "\">\n<title>bpfpmu</title>\n";

/* Writes page.js, and fills in its empty map of the topdown parts' colours. */
static void write_script(FILE *out)
{
    const char *end_of_map = strchr(strstr(page_script, "const partColours"), '\n');
    size_t count = 0;

    fwrite(page_script, 1, end_of_map - page_script, out);
    for (const struct part *part = part_tree; part < part_tree + PART_COUNT; part++)
        if (part->colour)
            fprintf(out, "%s[\"%s\", colour(%d)],", count++ % 3 ? " " : "\n  ", part->name,
                    part->colour - COLOUR_BLUE);
    fputs(end_of_map, out);
}

int html_write(const struct export_job *job, struct failure *failure)
{
    json_t *data = page_data_new(job);
    char *json = memory_check(json_dumps(data, JSON_COMPACT | JSON_REAL_PRECISION(10)));

    (void)failure;
    fprintf(job->out, "%s<style>\n%s</style>\n", head, page_style);
    fputs("<main><noscript>This report is drawn by JavaScript.</noscript></main>\n"
          "<script type=\"application/json\" id=\"data\">",
          job->out);
    /* Without "<", no name can end the element or open a comment. */
    for (const char *next = json; *next; next++) {
        if (*next == '<')
            fputs("\\u003c", job->out);
        else
            fputc(*next, job->out);
    }
    fputs("</script>\n<script>\n", job->out);
    write_script(job->out);
    fprintf(job->out, "%s%sdrawPage();\n</script>\n</html>\n", page_chart_script,
            page_flame_script);
    free(json);
    json_decref(data);
    return 0;
}
