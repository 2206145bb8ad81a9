#include "collect/sleeps/sleep_programs.h"

#include <bpf/bpf.h>
#include <string.h>

#include "base/memory.h"
#include "collect/count/counting.h"
#include "collect/count/programs.h"
#include "collect/unwind/unwinder.h"
#include "sample/sample.skel.h"
#include "sleeps/sleeps.skel.h"

#define SUMS_CAPACITY 8192
#define RING_BYTES (4 << 20)

static int borrow_maps(struct sleeps_bpf *skeleton, const struct sample_bpf *sampling, bool unwinds)
{
    const struct {
        struct bpf_map *ours;
        const struct bpf_map *theirs;
        bool exists;
    } maps[] = {
        {skeleton->maps.notices, sampling->maps.notices, true},
        {skeleton->maps.sample_cpus, sampling->maps.sample_cpus, true},
        {skeleton->maps.unwind_tables, sampling->maps.unwind_tables, unwinds},
        {skeleton->maps.unwind_processes, sampling->maps.unwind_processes, unwinds},
        {skeleton->maps.unwind_copies, sampling->maps.unwind_copies, unwinds},
    };
    int error = 0;

    unwinder_size(skeleton->obj, unwinds ? bpf_map__max_entries(sampling->maps.unwind_drafts) : 0);
    bpf_map__set_autocreate(skeleton->maps.sample_tables, false);
    bpf_map__set_autocreate(skeleton->maps.edge_tables, false);
    for (size_t i = 0; !error && i < ARRAY_SIZE(maps); i++)
        if (maps[i].exists)
            error = bpf_map__reuse_fd(maps[i].ours, bpf_map__fd(maps[i].theirs));
    return error;
}

static void prepare(struct sleeps_bpf *skeleton, bool unwinds, unsigned max_tasks)
{
    bpf_map__set_max_entries(skeleton->maps.sleepers, max_tasks);
    bpf_map__set_max_entries(skeleton->maps.sleeps_even, SUMS_CAPACITY);
    bpf_map__set_max_entries(skeleton->maps.sleeps_odd, SUMS_CAPACITY);
    bpf_map__set_max_entries(skeleton->maps.sleep_stacks, RING_BYTES);
    bpf_map__set_max_entries(skeleton->maps.sleep_records, RING_BYTES);
    bpf_program__set_autoload(skeleton->progs.on_switch, !unwinds);
    bpf_program__set_autoload(skeleton->progs.on_return, !unwinds);
    bpf_program__set_autoload(skeleton->progs.on_switch_unwind, unwinds);
    bpf_program__set_autoload(skeleton->progs.on_return_unwind, unwinds);
    bpf_program__set_autoattach(skeleton->progs.on_return, false);
    bpf_program__set_autoattach(skeleton->progs.on_return_unwind, false);
}

static int start(struct sleep_programs *programs)
{
    struct sleeps_bpf *skeleton = programs->skeleton;
    LIBBPF_OPTS(bpf_test_run_opts, here);

    programs->control = &skeleton->bss->sleep_control;
    programs->sleepers_map = bpf_map__fd(skeleton->maps.sleepers);
    programs->sums_maps[0] = bpf_map__fd(skeleton->maps.sleeps_even);
    programs->sums_maps[1] = bpf_map__fd(skeleton->maps.sleeps_odd);
    programs->stacks_ring = bpf_map__fd(skeleton->maps.sleep_stacks);
    programs->records_ring = bpf_map__fd(skeleton->maps.sleep_records);
    return bpf_prog_test_run_opts(bpf_program__fd(skeleton->progs.find_user_registers), &here)
               ?: sleeps_bpf__attach(skeleton);
}

int sleep_programs_open(struct sleep_programs *programs, const struct counting *counting,
                        const struct sample_bpf *sampling, const struct live_options *options,
                        int pid, struct failure *failure)
{
    if (options->btf || !programs_may_follow_pointers())
        return fail(
            failure, EOPNOTSUPP,
            "the stacks of sleeps need a 64-bit kernel with its own BTF, and not --btf; 'stat "
            "--off-cpu' doesn't");

    struct sleeps_bpf *skeleton = programs->skeleton =
        sleeps_bpf__open_opts(counting_open_options(counting));

    if (!skeleton)
        return fail(failure, errno, "can't open the programs for sleeps: %s", strerror(errno));
    int error = counting_share(counting, skeleton->obj, &skeleton->rodata->setup, failure);

    if (error)
        return error;
    programs->unwinds = bpf_program__autoload(sampling->progs.on_sample_unwind);
    skeleton->rodata->sample_options = sampling->rodata->sample_options;
    skeleton->rodata->unwind_machine = sampling->rodata->unwind_machine;
    skeleton->rodata->watched_pid = pid;
    prepare(skeleton, programs->unwinds, options->max_tasks);
    if ((error = borrow_maps(skeleton, sampling, programs->unwinds)) ||
        (error = sleeps_bpf__load(skeleton)) || (error = start(programs)))
        return fail(failure, -error, "the kernel refused the programs for sleeps: %s. -v shows why",
                    strerror(-error));
    return 0;
}

void sleep_programs_close(struct sleep_programs *programs)
{
    bpf_link__destroy(programs->return_link);
    sleeps_bpf__destroy(programs->skeleton);
}

/* If that fails, every sleep goes on getting its stacks at once. */
void sleep_programs_service(struct sleep_programs *programs)
{
    const struct sleeps_bpf *skeleton = programs->skeleton;

    if (!programs->control->is_hurried || programs->return_link)
        return;
    programs->return_link = bpf_program__attach(programs->unwinds ? skeleton->progs.on_return_unwind
                                                                  : skeleton->progs.on_return);
    programs->control->may_defer = programs->return_link != NULL;
}

int sleep_programs_list(const struct sleep_programs *programs)
{
    return bpf_iter_create(bpf_link__fd(programs->skeleton->links.list_sleepers));
}
