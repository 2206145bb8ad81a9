#include "collect/count/attribution.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "collect/count/estimator.h"

#define USAGE_SUMS (offsetof(struct usage_counts, partial) / sizeof(__u64))

static size_t block_words(const struct setup *setup, size_t kind)
{
    return (kind + 1 < setup->kind_count ? setup->kinds[kind + 1].block : setup->block_words) -
           setup->kinds[kind].block;
}

static void add_words(__u64 *sums, const __u64 *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        sums[i] += words[i];
}

static void subtract_words(__u64 *sums, const __u64 *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        sums[i] -= words[i] < sums[i] ? words[i] : sums[i];
}

/* Accounts are summed into entries of their own, so that one conversion serves both. */
static void move_account(struct task_entry *sum, const struct attribution *attribution, int cpu,
                         unsigned index)
{
    const struct setup *setup = &attribution->programs->setup;
    struct cpu_state *state = &attribution->programs->cpus[cpu];
    struct account *account = &state->accounts[attribution->interval & 1][index];

    add_words((__u64 *)&sum->usage, (const __u64 *)&account->usage, USAGE_SUMS);
    add_words(sum->blocks + setup->kinds[state->kind].block, account->block,
              block_words(setup, state->kind));
    memset(account, 0, sizeof(*account));
}

static bool is_estimated(const struct setup *setup, const struct task_entry *entry)
{
    for (size_t k = 0; setup->estimate && k < setup->kind_count; k++)
        if (estimator_touched(entry->blocks + setup->kinds[k].block, setup->kinds[k].channel_count))
            return true;
    return false;
}

static void estimate(const struct setup *setup, const struct entry_list *ran,
                     struct task_entry *const *accounts)
{
    size_t count = ran->count + ACCOUNT_UNREAD;
    __u64 **blocks = memory_new(count, sizeof(*blocks));

    for (size_t k = 0; k < setup->kind_count; k++) {
        const struct kind_setup *kind = &setup->kinds[k];

        for (size_t i = 0; i < count; i++)
            blocks[i] =
                (i < ran->count ? ran->entries[i] : accounts[i - ran->count])->blocks + kind->block;
        estimator_share(blocks, count, accounts[ACCOUNT_UNREAD]->blocks + kind->block,
                        kind->channel_count);
    }
    free(blocks);
}

static struct reading *fill_readings(struct reading *reading, const struct kind_setup *kind,
                                     const __u64 *block, bool estimated)
{
    for (size_t g = 0; g < kind->group_count; g++) {
        const struct group_setup *group = &kind->groups[g];
        uint64_t enabled_ns = block[CHANNEL_ENABLED], running_ns = block[group->channel];

        for (unsigned i = 0; i < group->count; i++) {
            unsigned channel = group->channel + 1 + i;
            double squares = group->mode == GROUP_PINNED ? 0 : block[group->squares + i];
            double deviation = estimated ? block[BLOCK_SQUARES(kind->channel_count) + channel] : 0;

            *reading++ = (struct reading){
                .count = block[channel],
                .enabled_ns = enabled_ns,
                /* A rotating group is timed by another clock, so it can be a little over. */
                .running_ns = running_ns < enabled_ns ? running_ns : enabled_ns,
                .variance = deviation * deviation,
                .squares = squares / (1 << SQUARES_SHIFT),
            };
        }
    }
    return reading;
}

static struct row *row_from(const struct task_entry *entry, const struct setup *setup,
                            const struct layout *layout, enum row_type type)
{
    struct row *row = row_new(layout, type);
    const struct usage_counts *usage = &entry->usage;
    struct reading *reading = row->readings;
    bool estimated = is_estimated(setup, entry);

    row->flags = (usage->partial ? FLAG_PARTIAL : 0) | (estimated ? FLAG_ESTIMATED : 0);
    row->usage = (struct usage){
        .cpu_ns = usage->cpu_ns,
        .wait_ns = usage->wait_ns,
        .switches = usage->switches,
        .involuntary_switches = usage->involuntary_switches,
        .migrations = usage->migrations,
        .faults = usage->faults,
        .major_faults = usage->major_faults,
    };
    /* An account has no pieces of its own. */
    row->pieces.own = (double)(usage->own_pieces ?: usage->shared_pieces) * PIECE_SQUARE_UNIT;
    row->pieces.shared = (double)usage->shared_pieces * PIECE_SQUARE_UNIT;
    for (size_t k = 0; k < setup->kind_count; k++)
        reading = fill_readings(reading, &setup->kinds[k], entry->blocks + setup->kinds[k].block,
                                estimated);
    return row;
}

/* As the kernel does for /proc. A task that met no tick in the interval is split as its life is. */
static void split_cpu_time(struct usage *usage, const struct task_entry *entry)
{
    double user = entry->user_ticks - entry->first_user_ticks;
    double system = entry->system_ticks - entry->first_system_ticks;

    if (user + system == 0) {
        user = entry->user_ticks;
        system = entry->system_ticks;
    }
    usage->user_ns =
        system > 0 ? (uint64_t)(usage->cpu_ns * (user / (user + system))) : usage->cpu_ns;
    usage->system_ns = usage->cpu_ns - usage->user_ns;
}

/* From the programs' clock to ns since 1970, or to 0 for a time before the run. */
static uint64_t time_in_run(const struct attribution *attribution, const struct snapshot *snapshot,
                            uint64_t ns)
{
    return ns >= attribution->run_start_ns ? snapshot->time - (attribution->end_ns - ns) : 0;
}

/* When the task ended, if this is its last row, and otherwise 0. */
static uint64_t end_of_task(const struct attribution *attribution, const struct task_entry *entry)
{
    /* An entry is read after its interval, and may tell of a later exit. A dead task's last slices
     * were then charged here for want of room in the ring, so the task ends with the interval. */
    if (entry->ended_ns > attribution->end_ns)
        return entry->dead ? attribution->end_ns : 0;
    /* A task runs on for a while after it exits, and the run can end before a command is done with
     * that. */
    return entry->dead || entry->who.tid == attribution->command_pid ? entry->ended_ns : 0;
}

static struct row *task_row(const struct attribution *attribution, const struct task_entry *entry,
                            struct snapshot *snapshot)
{
    const struct setup *setup = &attribution->programs->setup;
    struct row *row = row_from(entry, setup, snapshot->layout, ROW_TASK);
    const struct task_identity *who = &entry->who;

    row->tasks = 1;
    row->who = (struct identity){
        .thread_id = who->thread_id,
        .process_id = who->process_id,
        .image = who->image,
        .pid = who->pid,
        .tid = who->tid,
        .ppid = who->ppid,
        .last_cpu = entry->last_cpu,
        .started = time_in_run(attribution, snapshot, who->started_ns),
        .ended = time_in_run(attribution, snapshot, end_of_task(attribution, entry)),
    };
    memcpy(row->who.comm, who->comm, strnlen(who->comm, ROW_COMM_SIZE - 1));
    memcpy(row->who.process_comm, who->process_comm, strnlen(who->process_comm, ROW_COMM_SIZE - 1));
    if (setup->track_cgroups)
        row->who.cgroup =
            snapshot_keep_string(snapshot, cgroup_paths_find(attribution->paths, who->cgroup));
    split_cpu_time(&row->usage, entry);
    return row;
}

static void add_cpu_rows(const struct attribution *attribution, struct snapshot *snapshot)
{
    const struct setup *setup = &attribution->programs->setup;

    cpuset_for_each(cpu, attribution->cpus) {
        struct task_entry *sum = memory_new(1, setup->entry_size);

        move_account(sum, attribution, cpu, OWNER_TARGET);
        if (sum->usage.cpu_ns) {
            struct row *row = row_from(sum, setup, snapshot->layout, ROW_TASK);

            row->who.last_cpu = cpu;
            snapshot_add_row(snapshot, row);
        }
        free(sum);
    }
}

/* The targets' errors cancel out, but for what they may have traded with idle and outside. */
static void fill_total(struct snapshot *snapshot)
{
    const struct row *const beyond[] = {snapshot->idle, snapshot->outside};
    struct row *total = snapshot->total;
    bool traded = false;

    for (size_t i = 0; i < snapshot->row_count; i++)
        row_add(total, snapshot->rows[i], snapshot->layout);
    if (snapshot->unattributed)
        row_add(total, snapshot->unattributed, snapshot->layout);
    for (size_t r = 0; r < snapshot->layout->reading_count; r++) {
        double variance = 0;

        for (size_t i = 0; i < ARRAY_SIZE(beyond); i++)
            variance += beyond[i] ? beyond[i]->readings[r].variance : 0;
        traded |= variance > 0;
        if (variance < total->readings[r].variance)
            total->readings[r].variance = variance;
    }
    /* A row is partial because the rest of it is in "unattributed", which the total includes. */
    total->flags &= traded ? FLAG_ESTIMATED : 0;
}

void attribution_fill(const struct attribution *attribution, struct entry_list *ran,
                      struct snapshot *snapshot)
{
    const struct setup *setup = &attribution->programs->setup;
    const struct layout *layout = snapshot->layout;
    struct task_entry *accounts[ACCOUNT_COUNT], *rest;

    if (attribution->rows_are_cpus)
        add_cpu_rows(attribution, snapshot);
    for (unsigned index = 0; index < ACCOUNT_COUNT; index++) {
        accounts[index] = memory_new(1, setup->entry_size);
        cpuset_for_each(cpu, attribution->cpus)
            move_account(accounts[index], attribution, cpu, index);
    }
    rest = accounts[OWNER_TARGET];
    for (size_t i = 0; i < ran->count; i++) {
        subtract_words((__u64 *)&rest->usage, (const __u64 *)&ran->entries[i]->usage, USAGE_SUMS);
        subtract_words(rest->blocks, ran->entries[i]->blocks, setup->block_words);
    }
    if (setup->estimate)
        estimate(setup, ran, accounts);

    for (size_t i = 0; i < ran->count; i++) {
        if (!attribution->rows_are_cpus)
            snapshot_add_row(snapshot, task_row(attribution, ran->entries[i], snapshot));
        free(ran->entries[i]);
    }
    free(ran->entries);
    if (rest->usage.cpu_ns)
        snapshot->unattributed = row_from(rest, setup, layout, ROW_UNATTRIBUTED);
    if (setup->count_idle)
        snapshot->idle = row_from(accounts[OWNER_IDLE], setup, layout, ROW_IDLE);
    if (setup->count_outside)
        snapshot->outside = row_from(accounts[OWNER_OUTSIDE], setup, layout, ROW_OUTSIDE);
    for (unsigned index = 0; index < ACCOUNT_COUNT; index++)
        free(accounts[index]);
    fill_total(snapshot);
}
