#include "base/failure.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/stalled_reader.h"
#include "base/text.h"

static void print_line(const char *prefix, const char *message)
{
    char *shown = text_for_terminal(message);
    char *line = memory_printf("bpfpmu: %s%s\n", prefix, shown);

    fflush(stderr);
    stalled_reader_write(STDERR_FILENO, line, strlen(line), false);
    free(line);
    free(shown);
}

void failure_format(struct failure *failure, bool usage, const char *format, ...)
{
    text_print_arguments(failure->message, format);
    failure->usage = usage;
    failure->code = REASON_OTHER;
    failure->cause_length = strlen(failure->message);
}

int failure_add_remedy(struct failure *failure, int result, enum reason_code code,
                       const char *remedy)
{
    size_t room = sizeof(failure->message) - failure->cause_length;

    if (room > strlen("; "))
        snprintf(failure->message + failure->cause_length, room, "; %s", remedy);
    failure->code = code;
    return result;
}

struct reason failure_reason(const struct failure *failure)
{
    return (struct reason){failure->code, failure->message, failure->cause_length};
}

int failure_report(const struct failure *failure)
{
    print_line("", failure->message);
    return failure->usage ? 2 : 1;
}

void failure_warn(const char *format, ...)
{
    struct failure warning;

    text_print_arguments(warning.message, format);
    print_line("warning: ", warning.message);
}
