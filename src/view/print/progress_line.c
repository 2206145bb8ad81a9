#include "view/print/progress_line.h"

#include <stdio.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/progress.h"

#define EVERY_NS (100 * NS_PER_MS)

static uint64_t due_ns;
static bool is_shown;

static void show(const char *work, double share)
{
    uint64_t now = duration_now(CLOCK_MONOTONIC_COARSE);

    if (share >= 1 && is_shown)
        fputs("\033[K", stderr);
    is_shown &= share < 1;
    if (share >= 1 || now < due_ns)
        return;
    /* The cursor goes back, so that a message starts at the left. */
    fprintf(stderr, "\033[K%s %d%%\r", work, (int)(100 * share));
    is_shown = true;
    due_ns = now + EVERY_NS;
}

void progress_line_start(void)
{
    due_ns = duration_now(CLOCK_MONOTONIC_COARSE) + EVERY_NS;
    progress_listen(isatty(STDERR_FILENO) ? show : NULL);
}

void progress_line_stop(void)
{
    progress_tell("", 1);
    progress_listen(NULL);
}
