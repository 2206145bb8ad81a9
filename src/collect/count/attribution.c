#include "collect/count/attribution.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "collect/count/coverage.h"
#include "collect/count/estimator.h"
#include "collect/from_kernel.h"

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

static void move_account(struct task_entry *sum, const struct setup *setup, size_t kind,
                         struct account *account)
{
    size_t words = block_words(setup, kind);

    sum->reads.slices += account->reads.slices;
    sum->reads.ns += account->reads.ns;
    sum->reads.shared_pieces += account->reads.shared_pieces;
    sum->reads.were_skipped |= account->reads.were_skipped;
    add_words(sum->blocks + setup->kinds[kind].block, account->block, words);
    memset(account, 0, sizeof(account->reads) + words * sizeof(__u64));
}

/* As the kernel does for /proc. */
static void split_cpu_time(struct usage *usage, double user_ticks, double system_ticks)
{
    usage->user_ns = system_ticks > 0
                         ? (uint64_t)(usage->cpu_ns * (user_ticks / (user_ticks + system_ticks)))
                         : usage->cpu_ns;
    usage->system_ns = usage->cpu_ns - usage->user_ns;
}

/* Clears the CPUs' sums for the interval after next. Returns the usage of targets with no entry. */
static struct usage move_accounts(struct account_sums *sums, const struct attribution *attribution)
{
    const struct setup *setup = &attribution->programs->setup;
    unsigned side = attribution->interval & 1;
    struct usage unlisted = {0};
    double user_ticks = 0, system_ticks = 0;

    for (unsigned index = 0; index < ACCOUNT_COUNT; index++)
        sums->of[index] = memory_new(1, setup->entry_size);
    cpuset_for_each(cpu, attribution->cpus) {
        struct cpu_state *state = &attribution->programs->cpus[cpu];

        for (unsigned index = 0; index < ACCOUNT_COUNT; index++)
            move_account(sums->of[index], setup, state->kind, &state->accounts[side][index]);
        add_words((__u64 *)sums->times, (const __u64 *)state->times[side],
                  sizeof(sums->times) / (sizeof(__u64)));
        usage_add_from_kernel(&unlisted, &(struct totals){0}, &state->unlisted[side]);
        user_ticks += state->unlisted[side].user_ticks;
        system_ticks += state->unlisted[side].system_ticks;
        memset(state->times[side], 0, sizeof(state->times[side]));
        state->unlisted[side] = (struct totals){0};
    }
    split_cpu_time(&unlisted, user_ticks, system_ticks);
    return unlisted;
}

static bool is_estimated(const struct setup *setup, const struct task_entry *entry)
{
    for (size_t k = 0; setup->estimate && k < setup->kind_count; k++)
        if (estimator_touched(entry->blocks + setup->kinds[k].block, setup->kinds[k].channel_count))
            return true;
    return false;
}

static struct row *row_from(const struct task_entry *entry, const struct setup *setup,
                            const struct layout *layout, enum row_type type)
{
    struct row *row = row_new(layout, type);
    const struct reads *reads = &entry->reads;
    struct reading *reading = row->readings;
    bool estimated = is_estimated(setup, entry);

    row->flags = (reads->totals_in_doubt ? FLAG_PARTIAL : 0) | (estimated ? FLAG_ESTIMATED : 0);
    usage_add_from_kernel(&row->usage, &entry->start, &entry->end);
    /* An account has no pieces of its own. */
    row->pieces.own = (double)(reads->own_pieces ?: reads->shared_pieces) * PIECE_SQUARE_UNIT;
    row->pieces.shared = (double)reads->shared_pieces * PIECE_SQUARE_UNIT;
    for (size_t k = 0; k < setup->kind_count; k++)
        reading = readings_from_kernel(reading, &setup->kinds[k],
                                       entry->blocks + setup->kinds[k].block, estimated);
    return row;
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
    if (entry->dead)
        return entry->ended_ns;
    if (!entry->ended_ns || !attribution->ends_run)
        return 0;
    /* A task runs on for a while after it exits, and the run can end before its last switch. Its
     * times then reach to the end of the run. */
    return entry->end.state == TASK_RUNNING ? attribution->end_ns : entry->ended_ns;
}

/* As in ps. */
static char state_letter(uint32_t state)
{
    return state == TASK_RUNNING          ? 'R'
           : state & TASK_NOLOAD          ? 'I'
           : state & TASK_UNINTERRUPTIBLE ? 'D'
           : state & TASK_STOPPED         ? 'T'
           : state & TASK_TRACED          ? 't'
                                          : 'S';
}

static struct row *task_row(const struct attribution *attribution, const struct task_entry *entry,
                            const struct usage *slept, struct snapshot *snapshot)
{
    const struct setup *setup = &attribution->programs->setup;
    struct row *row = row_from(entry, setup, snapshot->layout, ROW_TASK);
    const struct task_identity *who = &entry->who;
    const struct totals *start = &entry->start, *end = &entry->end;

    row->tasks = 1;
    row->usage.sleep_ns = slept->sleep_ns;
    row->usage.blocked_ns = slept->blocked_ns;
    row->who = identity_from_kernel(who);
    row->who.last_cpu = setup->rows_by_cpu ? entry->place - 1 : entry->end.cpu;
    row->who.started = time_in_run(attribution, snapshot, who->started_ns);
    row->who.ended = time_in_run(attribution, snapshot, end_of_task(attribution, entry));
    row->who.uid = end->uid;
    if (snapshot->layout->extras & EXTRA_STATUS && !entry->ended_ns && !entry->ends_at_exec)
        row->who.state = state_letter(end->state);
    if (setup->track_cgroups)
        row->who.cgroup = cgroup_paths_name(attribution->paths, who->cgroup, snapshot);
    /* A task that met no tick in the interval is split as its life is. */
    if (end->user_ticks + end->system_ticks == start->user_ticks + start->system_ticks)
        split_cpu_time(&row->usage, end->user_ticks, end->system_ticks);
    else
        split_cpu_time(&row->usage, end->user_ticks - start->user_ticks,
                       end->system_ticks - start->system_ticks);
    if (attribution->doubt_all || (attribution->doubt_migrants && row->usage.migrations))
        row->flags |= FLAG_PARTIAL;
    return row;
}

static bool has_time(const struct setup *setup, const struct task_entry *entry)
{
    for (size_t k = 0; setup->has_counters && k < setup->kind_count; k++)
        if (entry->blocks[setup->kinds[k].block + CHANNEL_ENABLED])
            return true;
    return false;
}

/* A command's entry from before its exec is empty, and gets no row. */
static void add_task_row(const struct attribution *attribution, const struct task_entry *entry,
                         struct snapshot *snapshot)
{
    struct owner_time running = entry_running(entry);
    struct usage slept = {0};
    bool has_slept =
        attribution->sleepers && sleepers_take(attribution->sleepers, entry, 0, &slept);

    if (running.ns || running.slices || has_time(&attribution->programs->setup, entry) ||
        entry->reads.totals_in_doubt || has_slept)
        snapshot_add_row(snapshot, task_row(attribution, entry, &slept, snapshot));
}

struct sleeper_rows {
    const struct attribution *attribution;
    struct snapshot *snapshot;
};

/* What the entry holds of running belongs to another row, of this interval or the next. */
static void add_sleeper_row(struct task_entry *entry, void *context)
{
    const struct sleeper_rows *rows = context;
    const struct attribution *attribution = rows->attribution;
    struct usage slept = {0};

    if (!sleepers_take(attribution->sleepers, entry, attribution->end_ns, &slept))
        return;
    entry->start = entry->end;
    entry->ended_ns = 0;
    entry->reads = (struct reads){0};
    memset(entry->blocks, 0, attribution->programs->setup.block_words * sizeof(__u64));
    snapshot_add_row(rows->snapshot, task_row(attribution, entry, &slept, rows->snapshot));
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
    total->flags &= FLAG_PARTIAL | (traded ? FLAG_ESTIMATED : 0);
}

/* Makes the row's counters partial, by `ns` of its time. */
static void add_missing_time(struct row *row, const struct layout *layout, uint64_t ns)
{
    const struct core_kind *kind = layout->kinds;

    while (kind + 1 < layout->kinds + layout->kind_count &&
           !(kind->counter_count && row->readings[kind->first_reading].enabled_ns))
        kind++;
    for (size_t c = 0; c < kind->counter_count; c++)
        row->readings[kind->first_reading + c].enabled_ns += ns;
}

/* Idle is the time that nothing else had, so a hidden switch can't turn it into work. */
static void fill_idle_and_outside(const struct attribution *attribution,
                                  const struct account_sums *accounts, bool some_hidden,
                                  struct snapshot *snapshot)
{
    const struct setup *setup = &attribution->programs->setup;
    const struct layout *layout = snapshot->layout;
    const struct owner_time *times = accounts->times;
    uint64_t busy_ns = times[OWNER_OUTSIDE].ns + times[OWNER_STRANGER].ns;

    if (setup->count_outside) {
        snapshot->outside = row_from(accounts->of[OWNER_OUTSIDE], setup, layout, ROW_OUTSIDE);
        snapshot->outside->usage.cpu_ns = times[OWNER_OUTSIDE].ns;
        snapshot->outside->usage.switches = times[OWNER_OUTSIDE].slices;
        snapshot->outside->flags |= some_hidden ? FLAG_PARTIAL : 0;
    }
    if (!setup->count_idle)
        return;
    for (size_t i = 0; i < snapshot->row_count; i++)
        busy_ns += snapshot->rows[i]->usage.cpu_ns;
    busy_ns += snapshot->unattributed ? snapshot->unattributed->usage.cpu_ns : 0;

    uint64_t idle_ns = attribution->cpu_ns > busy_ns ? attribution->cpu_ns - busy_ns : 0;

    snapshot->idle = row_from(accounts->of[OWNER_IDLE], setup, layout, ROW_IDLE);
    snapshot->idle->usage.cpu_ns = idle_ns;
    snapshot->idle->usage.switches = times[OWNER_IDLE].slices;
    if (attribution->left_asleep)
        add_missing_time(snapshot->idle, layout, attribution->left_asleep * snapshot->interval_ns);
    else if (some_hidden && idle_ns > times[OWNER_IDLE].ns)
        add_missing_time(snapshot->idle, layout, idle_ns - times[OWNER_IDLE].ns);
}

/* These counts may be anyone's, even an idle CPU's, so the total leaves them out. On a whole
 * machine it then lacks those of any task that ran unseen from start to end. */
static void add_doubtful(const struct setup *setup, const struct task_entry *doubtful,
                         struct snapshot *snapshot)
{
    struct row *row = row_from(doubtful, setup, snapshot->layout, ROW_UNATTRIBUTED);

    if (!snapshot->unattributed)
        snapshot->unattributed = row_new(snapshot->layout, ROW_UNATTRIBUTED);
    row_add(snapshot->unattributed, row, snapshot->layout);
    add_missing_time(snapshot->total, snapshot->layout, 1);
    free(row);
}

void attribution_fill(const struct attribution *attribution, struct entry_list *ran,
                      struct snapshot *snapshot)
{
    const struct setup *setup = &attribution->programs->setup;
    struct account_sums accounts = {0};
    struct usage unlisted = move_accounts(&accounts, attribution);
    struct task_entry *rest = accounts.of[OWNER_TARGET];

    for (size_t i = 0; i < ran->count; i++) {
        subtract_words(&rest->reads.shared_pieces, &ran->entries[i]->reads.shared_pieces, 1);
        for (const struct kind_setup *kind = setup->kinds; kind < setup->kinds + setup->kind_count;
             kind++)
            subtract_words(rest->blocks + kind->block, ran->entries[i]->blocks + kind->block,
                           kind->channel_count);
    }
    coverage_complete(setup, ran, &accounts);
    for (size_t i = 0; i < ran->count; i++) {
        add_task_row(attribution, ran->entries[i], snapshot);
        free(ran->entries[i]);
    }
    free(ran->entries);
    if (attribution->sleepers)
        sleepers_visit_all(attribution->sleepers, add_sleeper_row,
                           &(struct sleeper_rows){attribution, snapshot});
    if (unlisted.cpu_ns || has_time(setup, rest)) {
        snapshot->unattributed = row_from(rest, setup, snapshot->layout, ROW_UNATTRIBUTED);
        snapshot->unattributed->usage = unlisted;
    }
    fill_idle_and_outside(attribution, &accounts, snapshot->lost.hidden_switches, snapshot);
    fill_total(snapshot);
    if (has_time(setup, accounts.of[ACCOUNT_DOUBTFUL]))
        add_doubtful(setup, accounts.of[ACCOUNT_DOUBTFUL], snapshot);
    for (unsigned index = 0; index < ACCOUNT_COUNT; index++)
        free(accounts.of[index]);
}
