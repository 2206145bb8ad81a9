/* Long work shows how far it has come, on a terminal alone. */
#include "view/print/progress_line.h"

#include <pty.h>
#include <unistd.h>

#include "base/progress.h"
#include "made_rows.h"

#define PAST_THE_DELAY_US 150000

/* What comes out of `ends[0]` when `ends[1]` is standard error. */
static void assert_long_work_shows(const int ends[2], const char *expected)
{
    int saved = dup(STDERR_FILENO);
    char shown[64] = "";

    dup2(ends[1], STDERR_FILENO);
    progress_line_start();
    usleep(PAST_THE_DELAY_US);
    progress_tell("Reading", 0.25);
    progress_line_stop();
    dup2(saved, STDERR_FILENO);
    close(saved);
    close(ends[1]);
    for (size_t length = 0; length + 1 < sizeof(shown) && read(ends[0], shown + length, 1) == 1;)
        length++;
    close(ends[0]);
    assert_string_equal(shown, expected);
}

static void a_terminal_gets_a_share_that_is_then_wiped(void **state)
{
    int ends[2];

    (void)state;
    assert_int_equal(openpty(&ends[0], &ends[1], NULL, NULL, NULL), 0);
    assert_long_work_shows(ends, "\033[KReading 25%\r\033[K");
}

static void a_pipe_gets_nothing(void **state)
{
    int ends[2];

    (void)state;
    assert_int_equal(pipe(ends), 0);
    assert_long_work_shows(ends, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_terminal_gets_a_share_that_is_then_wiped),
        cmocka_unit_test(a_pipe_gets_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
