#include "metric/rollup.h"

#include <libiberty/hashtab.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

static const char *const key_names[] = {"thread", "process",   "comm", "pool",
                                        "cgroup", "container", "cpu",  "user"};

/* A row of the result, with what it takes to count its threads and to tell when they ended. */
struct sum {
    struct row *row;
    unsigned keys;
    uint32_t living;
    uint64_t last_end;
    bool leader_ended;
    /* Rows that were summed already bring a number of threads, but not which. */
    uint32_t unnamed_now, unnamed_most;
    uint64_t unnamed_snapshot;
    char *cmdline; /* the row's, kept out of the result's pool, where every old title would stay */
};

/* A thread and the sums that have counted it. It is forgotten when it ends, so a fork storm costs
 * no more than its rows. */
struct member {
    uint64_t thread_id;
    size_t count;
    struct sum *sums[];
};

struct rollup {
    const struct layout *layout;
    unsigned keys;
    bool filters;
    regex_t comm_pattern;
    struct snapshot *result;
    uint64_t snapshot_count;
    htab_t sums, members;
    struct sum other, total;
    struct rollup *regions[LAYOUT_MAX_REGIONS];
};

const char *rollup_key_name(unsigned bit)
{
    return bit < ARRAY_SIZE(key_names) ? key_names[bit] : NULL;
}

int rollup_parse_keys(const char *list, unsigned *keys, struct failure *failure)
{
    char *copy = memory_strdup(list), *rest = copy, *item;
    unsigned found = 0;
    int error = 0;

    while ((item = text_next_item(&rest))) {
        unsigned bit = 0;

        while (bit < ARRAY_SIZE(key_names) && strcasecmp(item, key_names[bit]) != 0)
            bit++;
        if (bit == ARRAY_SIZE(key_names))
            break;
        found |= 1U << bit;
    }
    if (item || !found)
        error = fail_usage(failure,
                           "--by: unknown key '%s'; use thread, process, comm, pool, cgroup, "
                           "container, cpu or user",
                           item ? item : "");
    else
        *keys = found;
    free(copy);
    return error;
}

int rollup_check_keys(const struct source *source, unsigned keys, struct failure *failure)
{
    unsigned known = source->keys;

    if (known & KEY_THREAD)
        known |= KEY_COMM;
    if (known & KEYS_OF_ONE_PROCESS)
        known |= KEY_PROCESS | (known & KEY_COMM ? KEY_POOL : 0);
    if (known & KEY_CGROUP)
        known |= KEY_CONTAINER;
    if (known & KEYS_OF_ONE_PROCESS && source->layout->extras & EXTRA_USER)
        known |= KEY_USER;
    if (!(keys & ~known))
        return 0;
    if ((keys & ~known) == KEY_USER && !(source->layout->extras & EXTRA_USER))
        return fail(failure, EINVAL, "%s has no users, as an older bpfpmu made it", source->name);
    if ((keys & ~known) == KEY_CPU && (known & KEY_THREAD))
        return fail(failure, EINVAL,
                    "%s doesn't keep CPUs apart; --by cpu needs 'record --per-cpu'", source->name);
    return fail(failure, EINVAL, "%s can't be shown by %s, as it was counted by %s", source->name,
                rollup_key_name(__builtin_ctz(keys & ~known)),
                rollup_key_name(__builtin_ctz(source->keys)));
}

static hashval_t hash_sum(const void *entry)
{
    const struct sum *sum = entry;

    return identity_hash(&sum->row->who, sum->keys);
}

static int same_sum(const void *left, const void *right)
{
    const struct sum *a = left, *b = right;

    return identity_equal(&a->row->who, &b->row->who, a->keys);
}

static void free_sum(void *sum)
{
    free(((struct sum *)sum)->cmdline);
    free(sum);
}

struct rollup *rollup_new(const struct layout *layout, unsigned keys)
{
    struct rollup *rollup = memory_new(1, sizeof(*rollup));

    rollup->layout = layout;
    rollup->keys = keys;
    rollup->sums = htab_create_alloc(64, hash_sum, same_sum, free_sum, memory_new, free);
    rollup->members = memory_id_table();
    for (size_t i = 0; i < layout->region_count; i++)
        rollup->regions[i] = rollup_new(layout->regions[i].layout, keys);
    rollup_clear(rollup);
    return rollup;
}

int rollup_filter(struct rollup *rollup, const char *comm_pattern, struct failure *failure)
{
    int error =
        comm_pattern ? regcomp(&rollup->comm_pattern, comm_pattern, REG_EXTENDED | REG_NOSUB) : 0;
    char reason[128];

    rollup->filters = comm_pattern && !error;
    for (size_t i = 0; !error && i < rollup->layout->region_count; i++)
        rollup_filter(rollup->regions[i], comm_pattern, failure);
    if (!error)
        return 0;
    regerror(error, &rollup->comm_pattern, reason, sizeof(reason));
    return fail_usage(failure, "--comm: '%s' isn't a regular expression: %s", comm_pattern, reason);
}

/* The regions' results belong to their own rollups. */
static void free_result(struct rollup *rollup)
{
    if (rollup->result)
        memset(rollup->result->regions, 0, sizeof(rollup->result->regions));
    snapshot_free(rollup->result);
}

void rollup_free(struct rollup *rollup)
{
    if (!rollup)
        return;
    if (rollup->filters)
        regfree(&rollup->comm_pattern);
    htab_delete(rollup->sums);
    htab_delete(rollup->members);
    free_result(rollup);
    for (size_t i = 0; i < LAYOUT_MAX_REGIONS; i++)
        rollup_free(rollup->regions[i]);
    free(rollup);
}

void rollup_clear(struct rollup *rollup)
{
    htab_empty(rollup->sums);
    htab_empty(rollup->members);
    free_result(rollup);
    for (size_t i = 0; i < rollup->layout->region_count; i++)
        rollup_clear(rollup->regions[i]);
    rollup->result = snapshot_new(rollup->layout);
    rollup->other = (struct sum){0};
    rollup->total = (struct sum){.row = rollup->result->total};
}

/* A string that was known stays known, as an ended container's name can no longer be looked up. */
static void update_strings(struct rollup *rollup, struct sum *sum, const struct identity *who)
{
    struct identity *kept = &sum->row->who;
    bool changed_container = !text_equal(kept->container_id, who->container_id);

    identity_for_each_string(string) {
        const char *text = identity_get(who, string);
        bool replaces = text || (changed_container && string->keys & KEY_CONTAINER);

        if (!replaces || !(rollup->keys & (string->keys | KEYS_OF_ONE_PROCESS)) ||
            text_equal(identity_get(kept, string), text))
            continue;
        if (string->offset == offsetof(struct identity, cmdline)) {
            free(sum->cmdline);
            kept->cmdline = sum->cmdline = memory_strdup(text);
        } else {
            identity_set(kept, string, snapshot_keep_string(rollup->result, text));
        }
    }
}

static void update_life(struct sum *sum, const struct identity *who)
{
    struct identity *kept = &sum->row->who;
    bool leads = (sum->keys & KEY_THREAD) || !who->thread_id || who->tid == who->pid;

    if (leads && who->started && !kept->started)
        kept->started = who->started;
    if (who->ended > sum->last_end)
        sum->last_end = who->ended;
    sum->leader_ended |= leads && who->ended;
}

/* A process is in the state of its liveliest thread. */
static void update_status(struct identity *kept, const struct identity *who)
{
    if (!kept->state || who->state == 'R' || (who->state == 'D' && kept->state != 'R'))
        kept->state = who->state;
    kept->resident_bytes = who->resident_bytes ?: kept->resident_bytes;
}

/* Takes the latest of what the keys make true of the whole row. */
static void update_identity(struct rollup *rollup, struct sum *sum, const struct identity *who)
{
    struct identity *kept = &sum->row->who;
    unsigned keys = rollup->keys;
    uint64_t as_of = who->as_of ?: rollup->result->time;

    if (keys & KEYS_OF_ONE_PROCESS)
        update_life(sum, who);
    /* A pool keeps a name with digits, which shows that it stands for several. */
    if (keys & KEY_POOL && strlen(who->comm) > strlen(kept->comm))
        memcpy(kept->comm, who->comm, ROW_COMM_SIZE);
    /* Sums that are grouped again come in no order of time. */
    if (who->as_of && as_of < kept->as_of && keys & KEYS_OF_ONE_PROCESS)
        return;
    if (as_of != kept->as_of)
        kept->state = kept->resident_bytes = 0;
    kept->as_of = as_of;
    if (keys & KEY_THREAD) {
        kept->thread_id = who->thread_id;
        kept->tid = who->tid;
    }
    if (keys & KEYS_OF_ONE_PROCESS) {
        kept->process_id = who->process_id;
        kept->image = who->image;
        kept->pid = who->pid;
        kept->ppid = who->ppid;
        memcpy(kept->process_comm, who->process_comm, ROW_COMM_SIZE);
        update_status(kept, who);
    }
    if (keys & (KEYS_OF_ONE_PROCESS | KEY_USER))
        kept->uid = who->uid;
    if (keys & (KEYS_OF_ONE_PROCESS | KEY_CPU))
        kept->last_cpu = who->last_cpu;
    if (keys & (KEY_THREAD | KEY_COMM))
        memcpy(kept->comm, who->comm, ROW_COMM_SIZE);
    else if ((keys & KEY_PROCESS) && !(keys & KEY_POOL))
        memcpy(kept->comm, who->process_comm, ROW_COMM_SIZE);
    update_strings(rollup, sum, who);
}

static struct sum *find_sum(struct rollup *rollup, struct row *row)
{
    struct sum wanted = {.row = row, .keys = rollup->keys};
    void **slot = htab_find_slot(rollup->sums, &wanted, INSERT);
    struct sum *sum = *slot;

    if (!sum) {
        *slot = sum = memory_new(1, sizeof(*sum));
        sum->keys = rollup->keys;
        sum->row = row_new(rollup->layout, ROW_TASK);
        snapshot_add_row(rollup->result, sum->row);
    }
    update_identity(rollup, sum, &row->who);
    return sum;
}

static struct row *special_row(struct rollup *rollup, struct row **row, enum row_type type)
{
    if (!*row)
        *row = row_new(rollup->layout, type);
    return *row;
}

static struct sum *other_sum(struct rollup *rollup)
{
    rollup->other.row = special_row(rollup, &rollup->result->other, ROW_OTHER);
    return &rollup->other;
}

/* Over several intervals, the most that one of them had is all that can be known. */
static void count_unnamed(const struct rollup *rollup, struct sum *sum, uint32_t tasks)
{
    if (sum->unnamed_snapshot != rollup->snapshot_count)
        sum->unnamed_now = 0;
    sum->unnamed_snapshot = rollup->snapshot_count;
    sum->unnamed_now += tasks;
    if (sum->unnamed_now > sum->unnamed_most) {
        sum->row->tasks += sum->unnamed_now - sum->unnamed_most;
        sum->unnamed_most = sum->unnamed_now;
    }
}

static void count_threads(struct rollup *rollup, struct sum *sum, const struct row *row)
{
    if (!row->who.thread_id) {
        count_unnamed(rollup, sum, row->tasks);
        count_unnamed(rollup, &rollup->total, row->tasks);
        return;
    }
    void **slot = htab_find_slot(rollup->members, &row->who.thread_id, INSERT);
    struct member *member = *slot;
    size_t count = member ? member->count : 0;

    for (size_t i = 0; i < count; i++)
        if (member->sums[i] == sum)
            return;
    if (!member)
        rollup->total.row->tasks++;
    *slot = member = memory_resize(member, 1, sizeof(*member) + (count + 1) * sizeof(sum));
    member->thread_id = row->who.thread_id;
    member->sums[count] = sum;
    member->count = count + 1;
    sum->row->tasks++;
    sum->living++;
}

static void forget_thread(struct rollup *rollup, const struct identity *who)
{
    void **slot = htab_find_slot(rollup->members, &who->thread_id, NO_INSERT);

    if (!slot)
        return;
    const struct member *member = *slot;

    for (size_t i = 0; i < member->count; i++)
        member->sums[i]->living--;
    htab_clear_slot(rollup->members, slot);
}

static void add_special(struct rollup *rollup, struct row **sum, const struct row *row)
{
    if (row)
        row_add(special_row(rollup, sum, row->type), row, rollup->layout);
}

void rollup_add(struct rollup *rollup, const struct snapshot *snapshot)
{
    struct snapshot *result = rollup->result;

    rollup->snapshot_count++;
    result->time = snapshot->time;
    for (size_t i = 0; i < snapshot->row_count; i++) {
        struct row *row = snapshot->rows[i];
        bool cut = row->type == ROW_OTHER ||
                   (rollup->filters && regexec(&rollup->comm_pattern, row->who.comm, 0, NULL, 0));
        struct sum *sum = cut ? other_sum(rollup) : find_sum(rollup, row);

        row_add(sum->row, row, rollup->layout);
        count_threads(rollup, sum, row);
    }
    /* Only now, as a thread's last row may come before its others. */
    for (size_t i = 0; i < snapshot->row_count; i++)
        if (snapshot->rows[i]->who.ended)
            forget_thread(rollup, &snapshot->rows[i]->who);
    if (snapshot->other)
        count_threads(rollup, other_sum(rollup), snapshot->other);
    add_special(rollup, &result->other, snapshot->other);
    add_special(rollup, &result->unattributed, snapshot->unattributed);
    add_special(rollup, &result->outside, snapshot->outside);
    add_special(rollup, &result->idle, snapshot->idle);
    add_special(rollup, &result->total, snapshot->total);
    result->interval_ns += snapshot->interval_ns;
    losses_add(&result->lost, &snapshot->lost);
    cost_add(&result->cost, &snapshot->cost);
    for (size_t i = 0; i < rollup->layout->region_count; i++)
        rollup_add(rollup->regions[i], snapshot->regions[i]);
}

size_t rollup_row_count(const struct rollup *rollup)
{
    return rollup->result->row_count;
}

static int settle_end(void **slot, void *context)
{
    struct sum *sum = *slot;

    (void)context;
    sum->row->who.ended = sum->leader_ended && !sum->living ? sum->last_end : 0;
    return 1;
}

const struct snapshot *rollup_result(struct rollup *rollup)
{
    htab_traverse_noresize(rollup->sums, settle_end, NULL);
    for (size_t i = 0; i < rollup->layout->region_count; i++)
        rollup->result->regions[i] = (struct snapshot *)rollup_result(rollup->regions[i]);
    return rollup->result;
}
