#include "collect/count/programs.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/file.h"
#include "base/memory.h"
#include "collect/count/setup.h"
#include "collect/count/unfit_kernel.h"
#include "count/count.skel.h"
#include "count/count_lean.skel.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"
#define TASKS_PER_CGROUP 3
#define LEAST_CGROUPS 64
#define FLUSH_ATTEMPTS 1000

static FILE *libbpf_log; /* libbpf's printer takes no context */

static int print_libbpf(enum libbpf_print_level level, const char *format, va_list args)
{
    return level == LIBBPF_DEBUG ? 0 : vfprintf(libbpf_log, format, args);
}

/* Lets the fallbacks be used, and tested, on a kernel that doesn't need them. */
static bool is_disabled(const char *feature)
{
    const char *list = getenv("BPFPMU_DISABLE");

    return list && strcasestr(list, feature);
}

/* libbpf looks in /boot/vmlinux-RELEASE, and where distributions keep debug files. */
static bool has_btf_beside_kernel(void)
{
    struct btf *btf = btf__load_vmlinux_btf();

    btf__free(btf);
    return btf;
}

static void size_maps(struct programs *programs, unsigned max_tasks,
                      size_t initial_targets_capacity)
{
    const struct setup *setup = &programs->setup;
    struct count_bpf *skeleton = programs->skeleton;

    bpf_map__set_max_entries(skeleton->maps.cpu_states, programs->cpu_count);
    bpf_map__set_max_entries(skeleton->maps.counter_events,
                             programs->cpu_count * setup->event_stride);
    bpf_map__set_value_size(skeleton->maps.task_entries, setup->entry_size);
    bpf_map__set_max_entries(skeleton->maps.task_entries, max_tasks);
    bpf_map__set_max_entries(skeleton->maps.task_ring, setup->ring_size);
    bpf_map__set_max_entries(skeleton->maps.initial_pids, initial_targets_capacity + 1);
    bpf_map__set_max_entries(skeleton->maps.target_marks, setup->tid_mask / 8 + 1);
    bpf_map__set_max_entries(skeleton->maps.known_cgroups,
                             setup->track_cgroups ? LEAST_CGROUPS + max_tasks / TASKS_PER_CGROUP
                                                  : 1);
}

static bool is_compiled(const struct bpf_program *program)
{
    struct bpf_prog_info info = {0};
    __u32 size = sizeof(info);

    return !bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size) && info.jited_prog_len;
}

/* The lean object has the same maps and programs, so one skeleton serves both. */
static int open_object(struct programs *programs)
{
    struct count_bpf *skeleton = programs->skeleton = memory_new(1, sizeof(*skeleton));
    int error = count_bpf__create_skeleton(skeleton);

    if (error)
        return error;
    if (!programs->setup.track_cgroups && !programs->setup.nested_namespace &&
        !programs->setup.estimate && !programs->setup.times_sleep && !programs->setup.command_lines)
        skeleton->skeleton->data = count_lean_bpf__elf_bytes(&skeleton->skeleton->data_sz);

    return bpf_object__open_skeleton(skeleton->skeleton, &programs->open_options);
}

static int try_load(struct programs *programs, unsigned max_tasks, size_t initial_targets_capacity)
{
    count_bpf__destroy(programs->skeleton);

    int error = open_object(programs);
    struct count_bpf *skeleton = programs->skeleton;

    if (error)
        return error;
    skeleton->rodata->setup = programs->setup;
    size_maps(programs, max_tasks, initial_targets_capacity);
    bpf_program__set_autoload(skeleton->progs.switch_direct, programs->direct);
    bpf_program__set_autoload(skeleton->progs.switch_probed, !programs->direct);
    bpf_program__set_autoload(skeleton->progs.wakeup_direct,
                              programs->setup.times_sleep && programs->direct);
    bpf_program__set_autoload(skeleton->progs.wakeup_probed,
                              programs->setup.times_sleep && !programs->direct);
    bpf_program__set_autoload(skeleton->progs.take_census, programs->direct);
    bpf_program__set_autoload(skeleton->progs.before_rename, programs->setup.tid_mask);
    bpf_program__set_autoload(skeleton->progs.on_move, programs->setup.track_cgroups);
    bpf_program__set_autoload(skeleton->progs.on_exec, programs->setup.command_lines);

    error = count_bpf__load(skeleton);

    /* The MIPS JIT leaves a program with direct loads to the interpreter. */
    if (!error && programs->direct && !is_compiled(skeleton->progs.switch_direct) &&
        is_compiled(skeleton->progs.split_slice))
        return -EOPNOTSUPP;
    return error;
}

static int load(struct programs *programs, const struct live_options *options,
                size_t initial_targets_capacity)
{
    int error = try_load(programs, options->max_tasks, initial_targets_capacity);

    /* Some 6.12 releases refuse bpf_perf_event_read_value in tracing programs. */
    if (error == -EINVAL && setup_avoid_read_value(&programs->setup))
        error = try_load(programs, options->max_tasks, initial_targets_capacity);
    if (error && error != -EPERM && programs->direct) {
        programs->direct = false;
        return load(programs, options, initial_targets_capacity);
    }
    return error;
}

static int explain_load_error(int error, const struct live_options *options,
                              struct failure *failure)
{
    /* Before Linux 5.11, too little locked memory gives the same error as too little privilege. */
    if (error == -EPERM && libbpf_probe_bpf_prog_type(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL) == 1)
        return fail_with(failure, EPERM, REASON_OTHER,
                         "raise it with 'ulimit -l unlimited', or grant CAP_SYS_RESOURCE",
                         "this kernel counts BPF maps as locked memory, and the limit is too low");
    if (error == -EPERM)
        return fail_with(failure, EPERM, REASON_OTHER,
                         "run as root, or with CAP_BPF and CAP_PERFMON",
                         "not permitted to load BPF programs");
    if (error == -ENOMEM || error == -E2BIG)
        return fail_with(failure, -error, REASON_OTHER, "lower --max-tasks",
                         "no kernel memory for %u tasks", options->max_tasks);
    if (error == -NOT_SUPPORTED_BY_JIT)
        return fail_with(failure, EOPNOTSUPP, REASON_OTHER, USE_INTERPRETER,
                         "this kernel's JIT can't compile the BPF programs");
    const struct reason *obstacle = kernel_obstacle(options->sysfs ?: "/sys");
    if (obstacle)
        return fail_with(failure, -error, obstacle->code, reason_remedy(obstacle),
                         "can't load the BPF programs: %.*s", (int)obstacle->cause_length,
                         obstacle->text);
    if (options->btf)
        return fail_with(
            failure, -error, REASON_OTHER, "it must be this kernel's BTF, and -v shows the details",
            "can't load the BPF programs with '%s' (%s)", options->btf, strerror(-error));
    return fail_with(failure, -error, REASON_OTHER,
                     "they need Linux 5.10 or later with BPF events, not locked down for "
                     "confidentiality, and -v shows the verifier's log",
                     "can't load the BPF programs (%s)", strerror(-error));
}

static void *map_memory(const struct bpf_map *map, size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);

    return memory == MAP_FAILED ? NULL : memory;
}

static int run(const struct bpf_program *program, struct bpf_test_run_opts *options)
{
    int error = bpf_prog_test_run_opts(bpf_program__fd(program), options);

    return error ? error : (int)options->retval;
}

/* Programs on one tracepoint run in the order in which they were attached. */
static int attach(struct programs *programs)
{
    const struct count_bpf *skeleton = programs->skeleton;
    const struct {
        const struct bpf_program *program;
        const char *tracepoint; /* NULL where the program's section names it */
        bool wanted;
    } hooks[] = {
        {programs->direct ? skeleton->progs.wakeup_direct : skeleton->progs.wakeup_probed, NULL,
         programs->setup.times_sleep},
        {programs->direct ? skeleton->progs.switch_direct : skeleton->progs.switch_probed, NULL,
         true},
        {skeleton->progs.split_slice, "sched_process_exit", true},
        {skeleton->progs.on_exit, NULL, true},
        {skeleton->progs.on_free, NULL, true},
        {skeleton->progs.on_new_task, NULL, true},
        {skeleton->progs.before_rename, NULL, programs->setup.tid_mask},
        {skeleton->progs.split_slice, "task_rename", true},
        {skeleton->progs.after_rename, NULL, true},
        {skeleton->progs.on_exec, NULL, programs->setup.command_lines},
        {skeleton->progs.on_move, NULL, programs->setup.track_cgroups},
        {skeleton->progs.split_slice, "cgroup_attach_task", programs->setup.track_cgroups},
    };

    _Static_assert(ARRAY_SIZE(hooks) == ARRAY_SIZE(programs->links), "a link for each");
    for (size_t i = 0; i < ARRAY_SIZE(hooks); i++) {
        if (!hooks[i].wanted)
            continue;
        programs->links[i] =
            hooks[i].tracepoint
                ? bpf_program__attach_raw_tracepoint(hooks[i].program, hooks[i].tracepoint)
                : bpf_program__attach(hooks[i].program);
        if (!programs->links[i])
            return -errno;
    }
    return 0;
}

static int start(struct programs *programs, struct failure *failure)
{
    struct count_bpf *skeleton = programs->skeleton;
    LIBBPF_OPTS(bpf_test_run_opts, here);

    programs->events_map = bpf_map__fd(skeleton->maps.counter_events);
    programs->entries_map = bpf_map__fd(skeleton->maps.task_entries);
    programs->ring_map = bpf_map__fd(skeleton->maps.task_ring);
    programs->initial_pids_map = bpf_map__fd(skeleton->maps.initial_pids);
    programs->cgroups_map = bpf_map__fd(skeleton->maps.known_cgroups);
    programs->control = map_memory(skeleton->maps.control_map, sizeof(struct control));
    programs->cpus =
        map_memory(skeleton->maps.cpu_states, programs->cpu_count * sizeof(struct cpu_state));
    if (!programs->control || !programs->cpus)
        return fail(failure, errno, "can't map the counting programs' memory: %s", strerror(errno));

    int result = run(skeleton->progs.introduce, &here);

    programs->clock_skew = programs->control->clock_ns - duration_now(CLOCK_MONOTONIC);
    if (result < 0)
        return fail_with(failure, -result, REASON_OTHER,
                         "that needs Linux 5.10 or later with CONFIG_NET",
                         "can't run a BPF program on demand (%s)", strerror(-result));
    if (result)
        return fail_with(failure, ENOENT, REASON_OTHER, "name another with -G",
                         "can't find cgroup hierarchy %u in the kernel", programs->setup.hierarchy);
    if ((result = attach(programs)))
        return fail_with(failure, -result, REASON_OTHER, "-v shows which",
                         "can't attach to the scheduler's tracepoints (%s)", strerror(-result));
    return 0;
}

bool programs_kernel_is_narrow(void)
{
    struct utsname system;

    return sizeof(long) == sizeof(uint32_t) && !uname(&system) && !strstr(system.machine, "64");
}

bool programs_may_follow_pointers(void)
{
    return !access(KERNEL_BTF, R_OK) && !programs_kernel_is_narrow();
}

int programs_open(struct programs **out, const struct setup *setup,
                  const struct live_options *options, size_t initial_targets_capacity,
                  struct failure *failure)
{
    if (options->btf && access(options->btf, R_OK))
        return fail(failure, errno, "can't read the BTF file '%s': %s", options->btf,
                    strerror(errno));
    libbpf_log = options->log;
    libbpf_set_print(libbpf_log ? print_libbpf : NULL);
    if (!options->btf && access(KERNEL_BTF, R_OK) && !has_btf_beside_kernel())
        return fail_with(
            failure, ENOENT, REASON_OTHER,
            "boot one built with CONFIG_DEBUG_INFO_BTF, or give its BTF with --btf FILE",
            "this kernel has no BTF in " KERNEL_BTF);
    if (kernel_ring_may_sleep(options->btf))
        return fail_with(failure, EOPNOTSUPP, REASON_OTHER,
                         "boot a kernel without PREEMPT_RT, or Linux 6.12 or later",
                         "this PREEMPT_RT kernel's BPF ring buffer has a lock that can sleep, so "
                         "using it at a context switch could hang the machine");

    struct programs *programs = memory_new(1, sizeof(*programs));

    programs->open_options.sz = sizeof(programs->open_options);
    programs->open_options.btf_custom_path = options->btf;
    programs->setup = *setup;
    programs->direct =
        programs_may_follow_pointers() && !options->btf && !is_disabled("direct-loads");
    programs->cpu_count = libbpf_num_possible_cpus();
    if (is_disabled("read-value"))
        setup_avoid_read_value(&programs->setup);

    int error = programs->cpu_count < 0 ? programs->cpu_count
                                        : load(programs, options, initial_targets_capacity);

    error = error ? explain_load_error(error, options, failure) : start(programs, failure);
    if (error) {
        programs_close(programs);
        return error;
    }
    /* The kernel's BTF and the programs' code took megabytes, which are free again. */
    malloc_trim(0);
    *out = programs;
    return 0;
}

void programs_close(struct programs *programs)
{
    if (!programs)
        return;
    /* Last first: taking the first of a tracepoint's programs makes the kernel wait for RCU. */
    for (size_t i = ARRAY_SIZE(programs->links); i--;)
        bpf_link__destroy(programs->links[i]);
    if (programs->control)
        munmap(programs->control, sizeof(struct control));
    if (programs->cpus)
        munmap(programs->cpus, programs->cpu_count * sizeof(struct cpu_state));
    count_bpf__destroy(programs->skeleton);
    free(programs);
}

int programs_flush(const struct programs *programs, int cpu)
{
    for (int attempt = 0; attempt < FLUSH_ATTEMPTS; attempt++) {
        LIBBPF_OPTS(bpf_test_run_opts, on_cpu, .flags = BPF_F_TEST_RUN_ON_CPU, .cpu = cpu);
        int result = run(programs->skeleton->progs.split_slice, &on_cpu);

        if (result <= 0)
            return result;
        /* The hook that kept the flush out may be waiting for this CPU. */
        usleep(attempt);
    }
    return -EBUSY;
}

bool programs_leave_asleep(const struct programs *programs, int cpu)
{
    __u64 arguments[] = {cpu, programs->control->interval};
    LIBBPF_OPTS(bpf_test_run_opts, here, .ctx_in = arguments, .ctx_size_in = sizeof(arguments));

    return run(programs->skeleton->progs.leave_asleep, &here) == 1;
}

void programs_settle(const struct programs *programs, const struct ran_record *ran)
{
    __u64 arguments[] = {ran->task, ran->serial};
    LIBBPF_OPTS(bpf_test_run_opts, here, .ctx_in = arguments, .ctx_size_in = sizeof(arguments));

    run(programs->skeleton->progs.settle_entry, &here);
}

bool programs_take_census(const struct programs *programs)
{
    struct bpf_link *link =
        programs->direct ? bpf_program__attach_iter(programs->skeleton->progs.take_census, NULL)
                         : NULL;
    int tasks = link ? bpf_iter_create(bpf_link__fd(link)) : -1;
    char nothing;
    bool taken = tasks >= 0 && read(tasks, &nothing, 1) == 0;

    if (tasks >= 0)
        close(tasks);
    bpf_link__destroy(link);
    return taken;
}

int programs_mark_ring(const struct programs *programs)
{
    LIBBPF_OPTS(bpf_test_run_opts, here);

    return run(programs->skeleton->progs.mark_ring, &here);
}

int programs_share_maps(const struct programs *programs, struct bpf_object *object)
{
    struct bpf_map *theirs;

    bpf_object__for_each_map(theirs, object) {
        struct bpf_map *ours =
            bpf_object__find_map_by_name(programs->skeleton->obj, bpf_map__name(theirs));
        int error = ours && !bpf_map__is_internal(theirs)
                        ? bpf_map__reuse_fd(theirs, bpf_map__fd(ours))
                        : 0;

        if (error)
            return error;
    }
    return 0;
}

uint64_t programs_kernel_bytes(const struct programs *programs)
{
    static const char field[] = "memlock:";
    struct bpf_map *map;
    uint64_t bytes = 0;

    bpf_object__for_each_map(map, programs->skeleton->obj) {
        char *info = file_read("/proc/self/fdinfo/%d", bpf_map__fd(map));
        const char *line = info ? strstr(info, field) : NULL;

        if (line)
            bytes += strtoull(line + strlen(field), NULL, 10);
        free(info);
    }
    return bytes;
}
