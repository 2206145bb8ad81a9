#include "made_rows.h"

#include <jansson.h>
#include <pty.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

static struct layout *layout;
static struct snapshot *snapshot;
static char *text;

static void start(size_t kinds)
{
    layout = made_layout(kinds);
    snapshot = made_snapshot(layout, 1);
}

static int finish(void **state)
{
    (void)state;
    free(text);
    text = NULL;
    snapshot_free(snapshot);
    layout_free(layout);
    return 0;
}

static const char *print_with(struct print_options options)
{
    free(text);
    text = made_print(snapshot, options);
    return text;
}

static const char *print(const char *format)
{
    return print_with(
        (struct print_options){.format = format_find(format), .limit = -1, .advice = true});
}

static struct row *add_task(int pid, const char *comm, unsigned ms, double ipc)
{
    struct row *row = made_thread(snapshot, pid, pid, comm, ms);

    made_counts(row, 0, ms * 2000000ULL, ipc);
    return row;
}

static void add_each_quality(void)
{
    add_task(1, "exact", 900, 0.5);
    add_task(2, "scaled", 800, 1)->readings[MADE_MISSES].running_ns /= 4;
    struct row *row = add_task(3, "estimated", 500, 2);

    row->flags = FLAG_ESTIMATED;
    row->readings[MADE_CYCLES].variance = 1e14;
    add_task(4, "unmeasured", 400, 1)->readings[MADE_INSTRUCTIONS] =
        (struct reading){.enabled_ns = NS_PER_S};
    made_total(snapshot);
}

static void qualities_differ_in_a_table(void **state)
{
    (void)state;
    start(1);
    add_each_quality();
    print("table");
    assert_contains(text, "0.50     12.5       5.0    10.0   72.5");
    assert_contains(text, "4,000* scaled  (scaled from 25%)");
    assert_contains(text, "2.00~");
    assert_contains(text, "estimated  (estimated ±2.0%)");
    assert_contains(text, "   -     25.0");
    assert_contains(text, "\n- not measured: the counter never ran");
    assert_contains(text, "\nexact (1): ");
}

static void qualities_differ_in_json(void **state)
{
    (void)state;
    start(1);
    add_each_quality();
    print("json");
    assert_contains(text,
                    "\"ipc\":0.5,\"topdown\":{\"retiring\":0.125,\"bad_speculation\":0.05,"
                    "\"frontend_bound\":0.1,\"backend_bound\":0.725},\"flags\":[],\"missing\":{}");
    assert_contains(text, "\"cache-misses\":4000},\"coverage\":{\"cycles\":1.0,\"instructions\":1."
                          "0,\"cache-misses\":0.25}");
    assert_contains(text, "\"flags\":[\"estimated\"],\"missing\":{},\"error\":{\"cycles\":0.02,");
    assert_contains(text, "\"instructions\":null");
    assert_contains(text, "\"ipc\":\"the counter never ran");
}

static void qualities_differ_in_csv(void **state)
{
    (void)state;
    start(1);
    add_each_quality();
    print("csv");
    assert_contains(text, ",ipc,retiring,bad_speculation,frontend_bound,backend_bound,cycles,"
                          "instructions,cache-misses,flags,coverage,error,missing,margin\n");
    assert_contains(text, ",0.5,0.125,0.05,0.1,0.725,1800000000,900000000,1000,,,,,\n");
    assert_contains(text, ",4000,scaled,cache-misses=0.25,,,\n");
    assert_contains(text, ",estimated,,ipc=0.02 ");
    assert_contains(text, ",800000000,,1000,partial,,,\"ipc instructions: the counter never ran");
}

static void without_a_pmu_one_line_says_why(void **state)
{
    (void)state;
    start(0);
    made_thread(snapshot, 1, 1, "init", 250);
    snapshot->lost.tasks = 7;
    snapshot->cost = (struct cost){.loader_cpu_ns = 2 * NS_PER_MS, .bpf_ns = NS_PER_MS};
    made_total(snapshot);
    print("table");
    assert_contains(text, "PID  TASKS   %CPU    TIME    USER     SYS    WAIT   VCSW   ICSW   MIGR  "
                          "FAULTS  MAJFLT  NAME\n");
    assert_contains(text,
                    "Not measured: IPC, topdown, cycles, instructions: this machine has no PMU\n");
    assert_lacks(strstr(text, "no PMU") + 1, "no PMU");
    assert_contains(text, "7 times, so its counts went to \"unattributed\"; raise --max-tasks");
    assert_contains(text, "0.30% of a CPU");
    assert_contains(print("json"), "{\"type\":\"end\",\"lost\":{\"tasks\":7,\"samples\":0,");
}

static void each_kind_of_core_has_its_own_line(void **state)
{
    (void)state;
    start(2);
    made_counts(add_task(1, "both", 500, 2), 1, 1000000000, 1);
    made_counts(made_thread(snapshot, 2, 2, "small", 100), 1, 200000000, 0.4);
    made_total(snapshot);
    print("table");
    assert_contains(text, "1.50        -         -       -      -");
    assert_contains(text, "2.00     50.0");
    assert_contains(text, "1.00     25.0");
    assert_contains(text, "small on cpu_atom\n");
    assert_contains(print("json"), "\"ipc\":1.5,\"topdown\":null");
    assert_contains(print("csv"), ",cpu_atom.ipc,cpu_atom.retiring,");
}

static void stall_ratios_are_not_called_topdown(void **state)
{
    (void)state;
    start(1);
    free(layout->kinds[0].counters[MADE_FETCH_BUBBLES].name);
    layout->kinds[0].counters[MADE_FETCH_BUBBLES].name = strdup("stalled-cycles-frontend");
    strcpy(layout->kinds[0].topdown.method, "stalls");
    add_task(1, "work", 500, 1);
    made_total(snapshot);
    assert_contains(print("json"), "\"stalls\":{\"frontend\":0.4},\"topdown\":null");
    assert_contains(print("csv"), ",stalls.frontend,");
    assert_contains(print("table"), "%FRONTEND");
    assert_lacks(text, "%RETIRE");
}

static void hostile_names_stay_text(void **state)
{
    static const char *const names[] = {"=cmd|' /C'!A0", " @SUM(1)", "a,\"b\"\nc",
                                        "\x1b[2J\xe2\x80\xae", "caf\xc3"};

    (void)state;
    start(0);
    for (int i = 0; i < 5; i++)
        made_thread(snapshot, i + 1, i + 1, names[i], 1);
    made_total(snapshot);
    assert_contains(print("table"), "\\x1b[2J\\u202e\n");
    assert_contains(text, "caf\xef\xbf\xbd\n");
    assert_contains(print("csv"), ",'=cmd|' /C'!A0,");
    assert_contains(text, ",' @SUM(1),");
    assert_contains(text, ",\"a,\"\"b\"\"\\x0ac\",");
    assert_lacks(text, "\x1b");
    assert_contains(
        print_with((struct print_options){.format = format_find("csv"), .separator = "|"}),
        "|\"'=cmd|' /C'!A0\"|");
    assert_contains(print("json"), "\"comm\":\"caf\\uFFFD\"");
    assert_contains(text, "\\u001B[2J\\u202E");
}

static void counts_from_two_to_the_63_still_parse(void **state)
{
    (void)state;
    start(1);
    add_task(1, "old", 1000, 1)->readings[MADE_MISSES].count = UINT64_MAX;
    made_total(snapshot);
    print("json");
    assert_contains(text, "\"cache-misses\":1.84467440737096e19");
    for (char *line = strtok(text, "\n"); line; line = strtok(NULL, "\n")) {
        json_t *parsed = json_loads(line, 0, NULL);

        assert_non_null(parsed);
        json_decref(parsed);
    }
}

static void only_tables_have_a_default_limit(void **state)
{
    (void)state;
    start(0);
    for (int pid = 1; pid <= 30; pid++)
        made_thread(snapshot, pid, pid, "task", pid);
    made_total(snapshot);
    assert_contains(print("table"), "[other] 10 more");
    assert_lacks(print("json"), "\"other\"");
    assert_lacks(print("csv"), "other");
}

static void a_table_fits_a_terminal_of_80_columns(void **state)
{
    struct print_options options = {format_find("table"), .keys = KEY_PROCESS, .advice = true};
    struct printer *printer;
    struct failure failure;
    char screen[4096] = "";
    int master, slave;

    (void)state;
    start(1);
    add_task(4194303, "fifteen-letters", 900, 0.5);
    assert_int_equal(openpty(&master, &slave, NULL, NULL, &(struct winsize){.ws_col = 80}), 0);
    FILE *terminal = fdopen(slave, "w"), *shown = fdopen(master, "r");

    assert_int_equal(printer_new(&printer, terminal, layout, &options, &failure), 0);
    assert_int_equal(printer_print(printer, made_total(snapshot), &failure), 0);
    printer_free(printer);
    fclose(terminal);
    assert_true(fread(screen, 1, sizeof(screen) - 1, shown) > 0);
    fclose(shown);
    assert_contains(screen, "WAIT   IPC  %RETIRE  %BADSPEC  %FRONT  %BACK");
    assert_contains(screen, "cache-misses");
    for (char *line = strtok(screen, "\r\n"); line; line = strtok(NULL, "\r\n"))
        assert_in_range(text_width(line), 0, 80);
}

#define TEST(name) cmocka_unit_test_teardown(name, finish)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(qualities_differ_in_a_table),
        TEST(qualities_differ_in_json),
        TEST(qualities_differ_in_csv),
        TEST(without_a_pmu_one_line_says_why),
        TEST(each_kind_of_core_has_its_own_line),
        TEST(stall_ratios_are_not_called_topdown),
        TEST(hostile_names_stay_text),
        TEST(counts_from_two_to_the_63_still_parse),
        TEST(only_tables_have_a_default_limit),
        TEST(a_table_fits_a_terminal_of_80_columns),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
