#include "collect/sample/sampler.h"

#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/file.h"
#include "base/memory.h"
#include "collect/count/counting.h"
#include "collect/kernel_start.h"
#include "collect/sample/cpu_rings.h"
#include "collect/sample/tables.h"
#include "collect/sleeps/sleep_watch.h"
#include "collect/unwind/unwinder.h"
#include "sample/sample.skel.h"
#include "symbol/kernel.h"

#define ASSUMED_HZ 4000 /* with a fixed period */
#define SPARE_CPUS 8    /* that may be plugged in during a run */

struct sampler {
    const struct counting *counting;
    const char *sysfs;
    uint64_t kernel_start;
    struct event_choice choice;
    struct cpu_rings_wiring wiring;
    struct sample_bpf *program;
    struct sample_tables tables;
    struct bpf_program *entry;
    struct unwinder *unwinder;   /* NULL unless stacks are unwound by table */
    struct sleep_watch *sleeps;  /* or NULL */
    struct ring_buffer *notices; /* and copies of stacks */
    int64_t copy_budget;         /* in bytes, so that a flood of copies can't hold up an interval */
    struct cpu_rings *rings;     /* NULL for an interval if a CPU leaves while they are opened */
    int epoll_fd;
    struct address_spaces *spaces;
    struct symbolizer *symbolizer;
    struct profile *profile;          /* the interval's so far */
    struct profile_losses event_lost; /* since the last interval */
    uint64_t settled_ns;              /* when the events were last opened or settled */
};

static bool read_cpus(const struct sampler *sampler, const char *state, struct cpuset *cpus)
{
    char *list = file_read("%s/devices/system/cpu/%s", sampler->sysfs, state);
    bool known = list && cpuset_parse(cpus, list);

    free(list);
    return known;
}

/* The most CPUs that the run may come to sample. Virtual machines claim hundreds as possible. */
static int most_cpus(const struct sampler *sampler, const struct target *target)
{
    int count = cpuset_count(counting_cpus(sampler->counting));
    struct cpuset present;

    if (target->some_cpus)
        return count;
    if (read_cpus(sampler, "present", &present))
        count = MAX(count, cpuset_count(&present));
    return MIN(count + SPARE_CPUS, libbpf_num_possible_cpus());
}

static struct sample_options options_for(const struct event_choice *choice, int cpu_count)
{
    struct sample_options options = {
        .stacks = choice->setup.stacks,
        .branches = choice->setup.branches,
        .several_events = choice->setup.other_count > 0,
        .some_branches = choice->setup.some_branches,
        .no_user = choice->no_user,
        .no_kernel = choice->no_kernel,
        .precise = choice->precise,
    };

    sample_tables_shape(&options, cpu_count,
                        (choice->setup.frequency ?: ASSUMED_HZ) * (1 + choice->setup.other_count));
    return options;
}

/* NULL where stacks are to follow frame pointers. */
static int choose_unwinding(const struct frame_machine **machine, struct event_choice *choice,
                            const struct sampling_request *request, struct failure *failure)
{
    struct utsname system;

    uname(&system);
    *machine = frame_machine_named(system.machine);
    if (!*machine && request->call_graph == CALL_GRAPH_DWARF)
        return fail(failure, EOPNOTSUPP,
                    "can't unwind by table on %s. -g follows frame pointers there", system.machine);
    if (!request->stacks || request->call_graph == CALL_GRAPH_FP || choice->no_user)
        *machine = NULL;
    choice->setup.unwound = *machine;
    return 0;
}

static int load(struct sampler *sampler, const struct sampling_request *request, int cpu_count,
                struct failure *failure)
{
    const struct frame_machine *machine;
    int error = choose_unwinding(&machine, &sampler->choice, request, failure);

    if (error)
        return error;
    struct sample_options options = options_for(&sampler->choice, cpu_count);
    struct sample_bpf *program = sample_bpf__open_opts(counting_open_options(sampler->counting));

    if (!program)
        return fail(failure, errno, "can't open the sampling program: %s", strerror(errno));
    sampler->program = program;
    options.kernel_start = sampler->kernel_start;
    program->rodata->sample_options = options;
    sample_tables_size(&sampler->tables, program->obj, &options, cpu_count,
                       libbpf_num_possible_cpus());
    bpf_program__set_autoload(program->progs.on_sample, !machine);
    bpf_program__set_autoload(program->progs.on_sample_unwind, machine);
    sampler->entry = machine ? program->progs.on_sample_unwind : program->progs.on_sample;
    unwinder_size(program->obj, machine ? cpu_count : 0);
    if (machine)
        program->rodata->unwind_machine = machine->walk;
    error = counting_share(sampler->counting, program->obj, &program->rodata->setup, failure);
    if (error)
        return error;
    if ((error = sample_bpf__load(program)))
        return fail(failure, -error, "the kernel refused the sampling program: %s. -v shows why%s",
                    strerror(-error),
                    machine ? ", and `record --call-graph fp` asks less of it" : "");
    if (machine)
        sampler->unwinder = unwinder_new(program->obj, machine, sampler->spaces,
                                         request->unwind_bytes ?: SAMPLING_UNWIND_BYTES);
    return sample_tables_open(&sampler->tables, &program->bss->sample_state, failure);
}

static void read_records(struct sampler *sampler)
{
    if (sampler->rings)
        cpu_rings_read(sampler->rings);
}

static int take_notice(void *context, void *data, size_t size)
{
    struct sampler *sampler = context;
    const struct sample_notice *notice = data;

    if (size == sizeof(*notice) && notice->pid) {
        read_records(sampler);
        address_spaces_announce(sampler->spaces, notice->pid, notice->image, notice->time_ns);
    }
    return 0;
}

static int take_copy(void *context, void *data, size_t size)
{
    struct sampler *sampler = context;

    read_records(sampler);
    const struct sample_value *sample = unwinder_finish(sampler->unwinder, data);

    if (sample->event == EVENT_OF_SLEEP)
        sleep_watch_add_stack(sampler->sleeps, sample);
    else
        sample_tables_add(&sampler->tables, sample);
    sampler->copy_budget -= size;
    return sampler->copy_budget > 0 ? 0 : -EAGAIN;
}

/* Takes at least all that was sent before this call. */
static void read_notices(struct sampler *sampler)
{
    sampler->copy_budget = bpf_map__max_entries(sampler->program->maps.unwind_copies);
    ring_buffer__consume(sampler->notices);
    read_records(sampler);
}

static int watch(struct sampler *sampler, int fd, struct failure *failure)
{
    if (epoll_ctl(sampler->epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN}))
        return fail(failure, errno, "can't wait for samples: %s", strerror(errno));
    return 0;
}

static int open_notices(struct sampler *sampler, struct failure *failure)
{
    sampler->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (sampler->epoll_fd >= 0)
        sampler->notices = ring_buffer__new(bpf_map__fd(sampler->program->maps.notices),
                                            take_notice, sampler, NULL);
    if (!sampler->notices ||
        (sampler->unwinder &&
         ring_buffer__add(sampler->notices, bpf_map__fd(sampler->program->maps.unwind_copies),
                          take_copy, sampler)))
        return fail(failure, errno, "can't wait for samples: %s", strerror(errno));
    return watch(sampler, ring_buffer__epoll_fd(sampler->notices), failure);
}

/* Counting keeps a CPU that has gone offline, where no event opens. */
static struct cpuset cpus_to_sample(const struct sampler *sampler)
{
    struct cpuset cpus = *counting_cpus(sampler->counting), online;

    if (read_cpus(sampler, "online", &online))
        cpuset_intersect(&cpus, &online);
    return cpus;
}

static int open_events(struct sampler *sampler, const struct cpuset *cpus, struct failure *failure)
{
    sample_tables_assign(&sampler->tables, cpus);
    sampler->wiring.program_fd = bpf_program__fd(sampler->entry);
    int error = cpu_rings_open(&sampler->rings, &sampler->wiring, cpus, failure);

    sampler->settled_ns = duration_kernel_now();
    return error ? error : watch(sampler, cpu_rings_fd(sampler->rings), failure);
}

static int open_sleeps(struct sampler *sampler, const struct live_options *options, int pid,
                       struct failure *failure)
{
    struct sleep_wiring wiring = {sampler->counting, sampler->program,    sampler->unwinder,
                                  sampler->spaces,   sampler->symbolizer, sampler->wiring.kernel};

    sampler->choice.setup.sleeps = true;
    return sleep_watch_open(&sampler->sleeps, &wiring, options, pid, failure)
               ?: watch(sampler, sleep_watch_fd(sampler->sleeps), failure);
}

int sampler_open(struct sampler **out, const struct counting *counting,
                 const struct live_options *options, const struct sampling_request *request,
                 struct failure *failure)
{
    struct sampler *sampler = memory_new(1, sizeof(*sampler));

    sampler->counting = counting;
    sampler->sysfs = options->sysfs;
    sampler->kernel_start = kernel_start(counting_word_size(counting));
    sampler->epoll_fd = -1;
    sampler->spaces = address_spaces_new(options->procfs);
    sampler->profile = profile_new();
    sampler->wiring = (struct cpu_rings_wiring){.choice = &sampler->choice,
                                                .procfs = options->procfs,
                                                .sysfs = options->sysfs,
                                                .spaces = sampler->spaces,
                                                .lost = &sampler->event_lost};
    if (options->target.command_pid)
        address_spaces_confine(sampler->spaces, options->target.command_pid);

    struct cpuset cpus = cpus_to_sample(sampler);
    struct event_need need = {request, options, &cpus, counting_plan(counting)};
    int error = event_choice_make(&sampler->choice, &need, failure);

    /* Reading kallsyms takes a tenth of a second, which later would hold up an interval. */
    if (!error && (!sampler->choice.no_kernel || request->sleeps))
        sampler->wiring.kernel = kernel_code_new(options->procfs);
    sampler->symbolizer = symbolizer_new(sampler->wiring.kernel, sampler->kernel_start);
    if (error || (error = load(sampler, request, most_cpus(sampler, &options->target), failure)) ||
        (error = open_notices(sampler, failure)) ||
        (error = open_events(sampler, &cpus, failure)) ||
        (request->sleeps &&
         (error = open_sleeps(sampler, options, request->sleeps_pid, failure)))) {
        sampler_close(sampler);
        return error;
    }
    for (size_t i = 0; i < options->target.pid_count; i++)
        address_spaces_secure(sampler->spaces, options->target.pids[i], duration_kernel_now());
    *out = sampler;
    return 0;
}

void sampler_close(struct sampler *sampler)
{
    if (!sampler)
        return;
    sleep_watch_close(sampler->sleeps);
    cpu_rings_close(sampler->rings);
    ring_buffer__free(sampler->notices);
    unwinder_free(sampler->unwinder);
    sample_tables_close(&sampler->tables);
    sample_bpf__destroy(sampler->program);
    if (sampler->epoll_fd >= 0)
        close(sampler->epoll_fd);
    address_spaces_free(sampler->spaces);
    symbolizer_free(sampler->symbolizer);
    kernel_code_free(sampler->wiring.kernel);
    profile_free(sampler->profile);
    free(sampler);
}

int sampler_fd(const struct sampler *sampler)
{
    return sampler->epoll_fd;
}

static int reopen_events(struct sampler *sampler, const struct cpuset *cpus,
                         struct failure *failure)
{
    cpu_rings_close(sampler->rings);
    sampler->rings = NULL;
    address_spaces_doubt(sampler->spaces);
    int error = open_events(sampler, cpus, failure);

    return error == -ENODEV ? 0 : error;
}

/* False if the events have to be opened again. */
static bool settle_events(struct sampler *sampler, const struct cpuset *cpus, uint64_t now)
{
    uint64_t elapsed_ms = (now - sampler->settled_ns) / NS_PER_MS + 1;

    sampler->settled_ns = now;
    cpuset_for_each(cpu, cpus)
        if (event_choice_attr(&sampler->choice, cpu) &&
            !(sampler->rings && cpuset_has(cpu_rings_cpus(sampler->rings), cpu)))
            sampler->event_lost.stopped_ms += elapsed_ms;
    return sampler->rings && cpu_rings_settle(sampler->rings, cpus);
}

static int empty_tables(struct sampler *sampler, struct failure *failure)
{
    uint64_t now = duration_kernel_now();
    struct cpuset cpus = cpus_to_sample(sampler);

    sample_tables_switch(&sampler->tables);
    bool alive = settle_events(sampler, &cpus, now);

    read_records(sampler);
    int error = sampler->sleeps ? sleep_watch_end_round(sampler->sleeps, now, failure) : 0;

    read_notices(sampler);
    sampler->profile->setup = sampler->choice.setup;
    sample_tables_empty(&sampler->tables, sampler->profile, sampler->spaces, sampler->symbolizer);
    if (sampler->sleeps)
        sleep_watch_empty(sampler->sleeps, sampler->profile);
    if (sampler->unwinder)
        unwinder_review(sampler->unwinder, sampler->profile, now);
    address_spaces_expire(sampler->spaces, now, sampler->profile);
    kernel_code_expire(sampler->wiring.kernel, now);
    return error || alive ? error : reopen_events(sampler, &cpus, failure);
}

void sampler_service(struct sampler *sampler)
{
    struct failure ignored; /* what lasts fails again when the interval ends */

    read_notices(sampler);
    if (sampler->sleeps)
        sleep_watch_service(sampler->sleeps);
    if (sample_tables_crowded(&sampler->tables))
        empty_tables(sampler, &ignored);
    else if (sampler->unwinder)
        unwinder_publish(sampler->unwinder);
}

static int by_thread(const void *left, const void *right)
{
    const struct identity *a = *(void *const *)left, *b = *(void *const *)right;

    if (a->thread_id != b->thread_id)
        return a->thread_id < b->thread_id ? -1 : 1;
    return (a->image > b->image) - (a->image < b->image);
}

/* So that a filter picks the same tasks from the rows and from the profile. */
static void name_threads_as_rows(struct profile *profile, const struct snapshot *snapshot)
{
    const struct identity **rows = memory_new(snapshot->row_count + 1, sizeof(*rows));

    for (size_t i = 0; i < snapshot->row_count; i++)
        rows[i] = &snapshot->rows[i]->who;
    qsort(rows, snapshot->row_count, sizeof(*rows), by_thread);
    for (size_t i = 0; i < profile->threads.count; i++) {
        const struct identity *who = &profile->threads.items[i]->who;
        const struct identity **row =
            bsearch(&who, rows, snapshot->row_count, sizeof(*rows), by_thread);

        if (row)
            profile_rename_thread(profile, profile->threads.items[i], *row);
    }
    free(rows);
}

int sampler_collect(struct sampler *sampler, struct snapshot *snapshot, struct failure *failure)
{
    int error = empty_tables(sampler, failure);
    struct profile *profile = sampler->profile;

    if (error)
        return error;
    profile_losses_add(&profile->lost, &sampler->event_lost);
    name_threads_as_rows(profile, snapshot);
    snapshot->profile = profile;
    snapshot->lost.samples += profile->lost.samples;
    sampler->profile = profile_new();
    sampler->event_lost = (struct profile_losses){0};
    return 0;
}
