#include "collect/count/coverage.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "collect/count/estimator.h"

struct owner_time entry_running(const struct task_entry *entry)
{
    const struct totals *start = &entry->start, *end = &entry->end;

    return (struct owner_time){
        .slices = (uint32_t)(end->voluntary_switches - start->voluntary_switches +
                             end->involuntary_switches - start->involuntary_switches),
        .ns = end->cpu_ns > start->cpu_ns ? end->cpu_ns - start->cpu_ns : 0,
    };
}

/* Entries between which a switch needs no read compare as equal. */
static int by_row(const void *a, const void *b, void *context)
{
    const struct setup *setup = context;
    uint64_t keys[2][4];

    for (int side = 0; side < 2; side++) {
        const struct task_entry *entry = *(struct task_entry *const *)(side ? b : a);

        keys[side][0] = setup->rows_by_process ? entry->who.process_id : 0;
        keys[side][1] = setup->rows_by_process ? entry->who.image : 0;
        keys[side][2] = setup->rows_by_cgroup ? entry->who.cgroup : 0;
        keys[side][3] = entry->place;
    }
    return memcmp(keys[0], keys[1], sizeof(keys[0]));
}

static void take_reads(const struct setup *setup, struct task_entry *sum, struct task_entry *entry)
{
    for (size_t i = 0; i < setup->block_words; i++)
        sum->blocks[i] += entry->blocks[i];
    memset(entry->blocks, 0, setup->block_words * sizeof(__u64));
    sum->reads.slices += entry->reads.slices;
    sum->reads.ns += entry->reads.ns;
    sum->reads.were_skipped |= entry->reads.were_skipped;
    sum->reads.were_pooled |= entry->reads.were_pooled;
    sum->reads.were_hidden |= entry->reads.were_hidden;
}

/* What a nanosecond in the pool added to the sum of squares of all the targets' pieces. */
static double pool_piece_rate(const struct setup *setup, const struct task_entry *pool)
{
    double ns = 0;

    for (size_t k = 0; k < setup->kind_count; k++)
        ns += (double)pool->blocks[setup->kinds[k].block + CHANNEL_ENABLED];
    return ns > 0 ? (double)pool->reads.shared_pieces / ns : INFINITY;
}

/* Pieces grow only at reads, so those seen are stretched to the whole time. That overstates them
 * where the reads are bunched, but no piece is longer than the pool's. */
static __u64 complete_pieces(__u64 seen, double read_ns, double unread_ns, double piece_rate)
{
    double stretch = read_ns > 0 ? pow(1 + unread_ns / read_ns, 2) : 1;

    return (__u64)fmin((double)seen * stretch, (double)seen + unread_ns * piece_rate);
}

/* The two clocks that give the times differ a little, so only the counts of slices say whether
 * anything is left. */
static void note_rest(const struct setup *setup, struct task_entry *entry, struct owner_time ran,
                      double piece_rate)
{
    const struct kind_setup *kind = &setup->kinds[entry->kind];
    struct reads *reads = &entry->reads;
    __u64 *block = entry->blocks + kind->block;
    __u64 slices = ran.slices > reads->slices ? ran.slices - reads->slices : 0;
    __u64 ns = ran.ns > reads->ns ? ran.ns - reads->ns : 1;

    if (reads->were_skipped && (slices || reads->were_pooled)) {
        struct unread *unread = (struct unread *)(block + kind->channel_count);

        unread->slices = slices ?: 1;
        unread->ns = ns;
        reads->own_pieces = complete_pieces(reads->own_pieces, reads->ns, ns, piece_rate);
        reads->shared_pieces = complete_pieces(reads->shared_pieces, reads->ns, ns, piece_rate);
    } else if (slices || reads->were_hidden) {
        block[CHANNEL_ENABLED] += ns;
    }
}

static void note_entries(const struct setup *setup, struct entry_list *ran, double piece_rate)
{
    struct task_entry **entry = ran->entries, **end = entry + ran->count;

    if (!setup->rows_by_thread && ran->count)
        qsort_r(entry, ran->count, sizeof(*entry), by_row, (void *)setup);
    while (entry < end) {
        struct task_entry **first = entry++;
        struct owner_time running = entry_running(*first);

        for (; !setup->rows_by_thread && entry < end && !by_row(first, entry, (void *)setup);
             entry++) {
            running.slices += entry_running(*entry).slices;
            running.ns += entry_running(*entry).ns;
            take_reads(setup, *first, *entry);
        }
        note_rest(setup, *first, running, piece_rate);
    }
}

static void estimate(const struct setup *setup, const struct entry_list *ran,
                     const struct account_sums *accounts)
{
    size_t count = ran->count + ACCOUNT_POOL;
    __u64 **blocks = memory_new(count, sizeof(*blocks));

    for (const struct kind_setup *kind = setup->kinds; kind < setup->kinds + setup->kind_count;
         kind++) {
        for (size_t i = 0; i < count; i++)
            blocks[i] = (i < ran->count ? ran->entries[i] : accounts->of[i - ran->count])->blocks +
                        kind->block;
        estimator_share(blocks, count, accounts->of[ACCOUNT_POOL]->blocks + kind->block,
                        kind->channel_count,
                        accounts->of[ACCOUNT_DOUBTFUL]->blocks[kind->block + CHANNEL_ENABLED]);
    }
    free(blocks);
}

void coverage_complete(const struct setup *setup, struct entry_list *ran,
                       struct account_sums *accounts)
{
    if (!setup->has_counters)
        return;
    double piece_rate = pool_piece_rate(setup, accounts->of[ACCOUNT_POOL]);

    note_entries(setup, ran, piece_rate);
    if (!setup->estimate)
        return;
    for (enum owner owner = OWNER_IDLE; owner <= OWNER_OUTSIDE; owner++)
        if (accounts->of[owner]->reads.were_skipped)
            note_rest(setup, accounts->of[owner], accounts->times[owner], piece_rate);
    estimate(setup, ran, accounts);
}
