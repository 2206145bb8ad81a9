#include "collect/sleeps/sleep_watch.h"

#include <bpf/bpf.h>
#include <libiberty/hashtab.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/memory.h"
#include "collect/count/counting.h"
#include "collect/from_kernel.h"
#include "collect/map_walk.h"
#include "collect/unwind/unwinder.h"

#define ROUNDS_KEPT 3
#define MIXER 0x9e3779b97f4a7c15ULL

/* A sleep that spans rounds. */
struct long_sleep {
    uint64_t id, round;
    uint64_t counted_ns;
    uint64_t user_stack; /* that the loader has read itself */
    bool was_read;
};

struct sleep_watch {
    struct sleep_wiring wiring;
    struct sleep_programs programs;
    struct sleep_stacks *stacks;
    struct ring_buffer *rings;
    struct sleep_under_way *records; /* of this round, ended or not */
    size_t record_count, record_capacity;
    htab_t long_sleeps;
    uint64_t lost; /* as of the last round */
    struct profile *profile;
};

static int take_stack(void *watch, void *stack, size_t size)
{
    (void)size;
    sleep_watch_add_stack(watch, stack);
    return 0;
}

static int take_record(void *context, void *record, size_t size)
{
    struct sleep_watch *watch = context;

    (void)size;
    *memory_append(watch->records, watch->record_count, watch->record_capacity) =
        (struct sleep_under_way){.record = *(struct sleep_record *)record};
    return 0;
}

static struct long_sleep *long_sleep_of(struct sleep_watch *watch,
                                        const struct sleep_record *record)
{
    struct long_sleep *sleep = memory_id_entry(
        watch->long_sleeps, record->key.thread_id * MIXER + record->mark_ns, sizeof(*sleep));

    sleep->round = watch->programs.control->round;
    return sleep;
}

static bool is_still_asleep(const struct sleep_watch *watch, const struct sleep_under_way *listed)
{
    struct sleeper sleeper;

    return !bpf_map_lookup_elem(watch->programs.sleepers_map, &listed->task, &sleeper) &&
           sleeper.last.ns == listed->record.mark_ns;
}

/* The kernel's programs can read a user stack only while its task runs. The loader can read that of
 * a sleeper, as long as it stays asleep. */
static void read_user_stack(struct sleep_watch *watch, const struct sleep_under_way *listed)
{
    struct long_sleep *sleep = long_sleep_of(watch, &listed->record);

    if (listed->record.key.user_stack != STACK_UNKNOWN || sleep->was_read ||
        !watch->wiring.unwinder || !listed->walk.pc)
        return;
    struct sample_value head = {.period = sleep->id | 2,
                                .first_ns = watch->programs.control->boundary_ns,
                                .who = listed->record.sum.who};
    const struct sample_value *stack =
        unwinder_walk_sleeper(watch->wiring.unwinder, &head, &listed->walk);

    sleep->was_read = true;
    if (!is_still_asleep(watch, listed))
        return;
    sleep_stacks_add(watch->stacks, stack);
    sleep->user_stack = stack->period;
}

static int list_sleepers(struct sleep_watch *watch, uint64_t time, struct failure *failure)
{
    size_t first = watch->record_count;
    struct sleep_under_way listed;

    watch->programs.control->boundary_ns = time;
    __sync_synchronize();
    int fd = sleep_programs_list(&watch->programs);

    if (fd < 0)
        return fail(failure, -fd, "can't list the sleeping tasks: %s", strerror(-fd));
    FILE *list = memory_check(fdopen(fd, "r"));

    while (fread(&listed, sizeof(listed), 1, list))
        *memory_append(watch->records, watch->record_count, watch->record_capacity) = listed;
    fclose(list);
    for (size_t i = first; i < watch->record_count; i++)
        read_user_stack(watch, &watch->records[i]);
    return 0;
}

int sleep_watch_open(struct sleep_watch **out, const struct sleep_wiring *wiring,
                     const struct live_options *options, int pid, struct failure *failure)
{
    struct sleep_watch *watch = memory_new(1, sizeof(*watch));
    struct sleep_programs *programs = &watch->programs;
    int error =
        sleep_programs_open(programs, wiring->counting, wiring->sampling, options, pid, failure);

    watch->wiring = *wiring;
    watch->long_sleeps = memory_id_table();
    watch->stacks = sleep_stacks_new(wiring->spaces, wiring->symbolizer, wiring->kernel);
    sleep_stacks_expire(watch->stacks, duration_kernel_now());
    if (!error &&
        (!(watch->rings = ring_buffer__new(programs->stacks_ring, take_stack, watch, NULL)) ||
         ring_buffer__add(watch->rings, programs->records_ring, take_record, watch)))
        error = fail(failure, errno, "can't wait for sleeps: %s", strerror(errno));
    if (error || (error = list_sleepers(watch, duration_kernel_now(), failure))) {
        sleep_watch_close(watch);
        return error;
    }
    *out = watch;
    return 0;
}

void sleep_watch_close(struct sleep_watch *watch)
{
    if (!watch)
        return;
    ring_buffer__free(watch->rings);
    sleep_programs_close(&watch->programs);
    sleep_stacks_free(watch->stacks);
    htab_delete(watch->long_sleeps);
    free(watch->records);
    free(watch);
}

int sleep_watch_fd(const struct sleep_watch *watch)
{
    return ring_buffer__epoll_fd(watch->rings);
}

void sleep_watch_service(struct sleep_watch *watch)
{
    sleep_programs_service(&watch->programs);
    ring_buffer__consume(watch->rings);
}

void sleep_watch_add_stack(struct sleep_watch *watch, const struct sample_value *stack)
{
    sleep_stacks_add(watch->stacks, stack);
}

int sleep_watch_end_round(struct sleep_watch *watch, uint64_t time, struct failure *failure)
{
    watch->programs.control->round++;
    return list_sleepers(watch, time, failure);
}

static struct profile_waker waker_of(const struct sleep_key *key, char comm[COMM_SIZE])
{
    static const enum waker_kind kinds[] = {
        [WOKEN_UNSEEN] = WAKER_UNKNOWN,         [WOKEN_NOT_YET] = WAKER_NONE,
        [WOKEN_BY_TASK] = WAKER_TASK,           [WOKEN_BY_TIMER] = WAKER_TIMER,
        [WOKEN_BY_INTERRUPT] = WAKER_INTERRUPT,
    };
    bool is_outside = key->woken_by == WOKEN_BY_TASK && !key->waker_pid;

    snprintf(comm, COMM_SIZE, "%.*s", COMM_SIZE - 1, key->waker_comm);
    return (struct profile_waker){is_outside ? WAKER_OUTSIDE : kinds[key->woken_by], key->waker_pid,
                                  comm};
}

static void add_sleep(struct sleep_watch *watch, const struct sleep_key *key,
                      const struct sleep_sum *sum, uint64_t earlier_ns, uint64_t cgroup)
{
    struct identity who = identity_from_kernel(&sum->who);
    char comm[COMM_SIZE];
    struct profile_sleep sleep = {
        .stack = sleep_stacks_name(watch->stacks, watch->profile, key, who.pid),
        .waker = waker_of(key, comm),
        .is_blocked = key->is_blocked,
        .amounts = {sum->amount.ns, sum->amount.count,
                    sum->amount.sampled_ns / NS_PER_US * (LONG_SLEEP_NS / NS_PER_US), earlier_ns},
    };

    /* A thread that sleeps through an interval may have no row to take its cgroup from. */
    if (cgroup)
        who.cgroup = counting_cgroup(watch->wiring.counting, cgroup);
    sleep.thread = profile_add_thread(watch->profile, &who);
    profile_add_sleep(watch->profile, &sleep);
}

static void add_sum(const void *key, void *sum, void *watch)
{
    add_sleep(watch, key, sum, 0, 0);
}

static void add_record(struct sleep_watch *watch, struct sleep_under_way *listed)
{
    struct sleep_record *record = &listed->record;
    uint64_t earlier_ns = 0;

    if (record->mark_ns) {
        struct long_sleep *sleep = long_sleep_of(watch, record);
        __u64 *ns = &record->sum.amount.ns;

        earlier_ns = record->key.woken_by == WOKEN_NOT_YET ? 0 : sleep->counted_ns;
        *ns = *ns > sleep->counted_ns ? *ns - sleep->counted_ns : 0;
        sleep->counted_ns += *ns;
        if (record->key.user_stack == STACK_UNKNOWN)
            record->key.user_stack = sleep->user_stack;
    }
    if (record->sum.amount.ns || record->sum.amount.count)
        add_sleep(watch, &record->key, &record->sum, earlier_ns, listed->cgroup);
}

void sleep_watch_empty(struct sleep_watch *watch, struct profile *profile)
{
    const volatile struct sleep_control *control = watch->programs.control;
    uint64_t lost = control->lost;

    watch->profile = profile;
    ring_buffer__consume(watch->rings);
    map_walk(watch->programs.sums_maps[!(control->round & 1)], MAP_EMPTY, add_sum, watch);
    for (size_t i = 0; i < watch->record_count; i++)
        add_record(watch, &watch->records[i]);
    watch->record_count = 0;
    profile->lost.sleeps += lost - watch->lost;
    watch->lost = lost;
    memory_id_forget_old(watch->long_sleeps, control->round, ROUNDS_KEPT);
    sleep_stacks_expire(watch->stacks, control->boundary_ns);
}
