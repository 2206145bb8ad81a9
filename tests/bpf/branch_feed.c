/* Feeds branch records through the sampler's tables in the kernel, and writes a recording.
 *
 *   branch_feed [-u] [-n CAPACITY] [-l] [-c CPUS] <TEXT
 *
 * A line of TEXT is a sample: its address, then FROM/TO/FLAG/-/-/CYCLES/ for each record, newest
 * first. FLAG is P (predicted), M (mispredicted), W (wrong path) or -. With -u, kernel addresses
 * are excluded; with -l, a crowded table is left to fill. A "fed_range" line spells out each range.
 * An address of 0 is a sample that came late, in the excluded mode. The tables are sized for
 * CPUS, at 997 Hz, and a line that starts with "N:" is a sample on CPU N.
 */
#include <bpf/bpf.h>
#include <err.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/memory.h"
#include "collect/sample/tables.h"
#include "recording/jsonl/lines.h"
#include "recording/jsonl/profile_lines.h"

#include "branch_feed.skel.h"

static void feed_line(struct branch_feed_bpf *program, char *line)
{
    struct sample_value *sample = (struct sample_value *)program->bss->sample;
    size_t count = 0;

    program->bss->cpu = strchr(line, ':') ? atoi(strsep(&line, ":")) : 0;
    *sample = (struct sample_value){
        .samples = 1,
        .period = 1,
        .who = {.thread_id = 1, .process_id = 1, .comm = "fed", .process_comm = "fed"}};
    sample->frames[0] = strtoull(line, &line, 16);
    sample->depth = sample->frames[0] != 0;
    for (char *word; (word = strtok_r(NULL, " \n", &line)); count++) {
        unsigned long long from, to;
        unsigned cycles;
        char flag;

        if (count == MAX_BRANCH_RECORDS ||
            sscanf(word, "%llx/%llx/%c/-/-/%u", &from, &to, &flag, &cycles) != 4)
            errx(1, "bad record '%s'", word);
        program->bss->stack.records[count] =
            (struct branch_record){from,
                                   to,
                                   .mispredicted = flag == 'M',
                                   .predicted = flag == 'P',
                                   .cycles = cycles,
                                   .spec = flag == 'W' ? BRANCH_WRONG_PATH : 0};
    }
    program->bss->record_count = count;
    if (bpf_prog_test_run_opts(bpf_program__fd(program->progs.feed),
                               &(struct bpf_test_run_opts){.sz = sizeof(struct bpf_test_run_opts)}))
        err(1, "can't run the program");
}

static void empty(struct sample_tables *tables, struct profile *profile)
{
    struct address_spaces *spaces = address_spaces_new("/nowhere");
    struct symbolizer *symbolizer = symbolizer_new(NULL, KERNEL_START_64);

    sample_tables_switch(tables);
    sample_tables_empty(tables, profile, spaces, symbolizer);
    symbolizer_free(symbolizer);
    address_spaces_free(spaces);
}

static void write_recording(struct profile *profile)
{
    struct layout *layout = layout_new();

    layout->arch = memory_strdup("x86_64");
    layout_add_kind(layout, "cpu");
    struct snapshot *snapshot = snapshot_new(layout);

    snapshot->time = snapshot->interval_ns = NS_PER_S;
    profile->setup = (struct profile_setup){.event = "fed", .period = 1, .branches = true};
    header_line_write(stdout, layout, KEYS_RECORDED);
    profile_lines_write(profile_new(), profile, stdout);
    for (size_t i = 0; i < profile->ranges.count; i++)
        printf("{\"type\":\"fed_range\",\"start\":\"0x%" PRIx64 "\",\"end\":\"0x%" PRIx64
               "\",\"count\":%" PRIu64 "}\n",
               profile->ranges.items[i]->start->address, profile->ranges.items[i]->end->address,
               profile->ranges.items[i]->count);
    closing_lines_write(stdout, snapshot, NULL, (struct line_style){KEYS_RECORDED, true});
    end_line_write(stdout, &snapshot->lost, &snapshot->cost);
}

int main(int argc, char **argv)
{
    struct sample_options options = {.kernel_start = KERNEL_START_64, .branches = true};
    struct branch_feed_bpf *program = memory_check(branch_feed_bpf__open());
    struct profile *profile = profile_new();
    struct sample_tables tables = {0};
    struct cpuset cpus;
    struct failure failure;
    int cpu_count = 1, edge_capacity = 0;
    bool late = false;
    char line[8192];

    for (int option; (option = getopt(argc, argv, "un:lc:")) != -1;) {
        options.no_kernel |= option == 'u';
        late |= option == 'l';
        if (option == 'n')
            edge_capacity = atoi(optarg);
        if (option == 'c')
            cpu_count = atoi(optarg);
    }
    sample_tables_shape(&options, cpu_count, 997);
    if (edge_capacity)
        options.edges.bytes = edge_capacity * sizeof(struct edge_entry);
    program->rodata->sample_options = options;
    sample_tables_size(&tables, program->obj, &options, cpu_count, CPUSET_MAX);
    if (branch_feed_bpf__load(program))
        err(1, "can't load the program");
    if (sample_tables_open(&tables, &program->bss->sample_state, &failure))
        errx(1, "%s", failure.message);
    memset(&cpus, 0xff, sizeof(cpus));
    sample_tables_assign(&tables, &cpus);
    while (fgets(line, sizeof(line), stdin)) {
        feed_line(program, line);
        if (!late && sample_tables_crowded(&tables))
            empty(&tables, profile);
    }
    empty(&tables, profile);
    write_recording(profile);
    return 0;
}
