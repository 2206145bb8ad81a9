/* The kernel would rotate the groups itself, but in step with the scheduler's tick, so that each of
 * two busy tasks meets only one of two groups. Here both the times and the order are random. The
 * order matters too, because our own wake-up often makes the scheduler change tasks. Turns grow
 * long when the thread has to wait for a CPU, and the errors then say so. */
#include "collect/count/rotation.h"

#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/duration.h"
#include "base/memory.h"
#include "collect/drop_privileges.h"

#define MEAN_TURN_NS (4 * NS_PER_MS)
#define MAX_COST 0.05    /* of one CPU; turns are made longer to stay within it */
#define COST_MEMORY 0.75 /* the weight of earlier rounds in what a round is taken to cost */
/* RV32's driver adds each read's change modulo 2^32, so no counter may go unread for longer. */
#define NARROW_READ_NS (500 * NS_PER_MS)

/* Each group is dealt once before any is dealt again, so they get equal shares of a short run. */
struct deck {
    uint8_t groups[MAX_GROUPS];
    unsigned count, left;
    int current;
    bool is_watched;
};

struct rotation {
    const struct programs *programs;
    struct cpu_events *events;
    struct deck *decks; /* by CPU */
    const char *procfs;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t closed;
    bool has_thread, closing, rotates, is_narrow;
    uint64_t next_read_ns;
    uint32_t turns;
    double round_cost_ns;
    unsigned short random[3];
};

static struct deck deck_of(const struct kind_setup *kind)
{
    struct deck deck = {.current = -1, .is_watched = true};

    for (unsigned g = 0; g < kind->group_count; g++)
        if (kind->groups[g].mode != GROUP_PINNED)
            deck.groups[deck.count++] = g;
    return deck;
}

static int deck_deal(struct deck *deck, unsigned short *random)
{
    if (!deck->left)
        deck->left = deck->count;

    unsigned place = nrand48(random) % deck->left--;
    uint8_t group = deck->groups[place];

    deck->groups[place] = deck->groups[deck->left];
    deck->groups[deck->left] = group;
    return group;
}

/* The slice ends between the two groups, so that none spans two turns. */
static void begin_turn(struct rotation *rotation, int cpu)
{
    struct cpu_state *state = &rotation->programs->cpus[cpu];
    struct deck *deck = &rotation->decks[cpu];
    int last = deck->current, next = deck->current = deck_deal(deck, rotation->random);

    __atomic_store_n(&state->counters.changing_groups, next != last, __ATOMIC_SEQ_CST);
    if (next != last && last >= 0)
        cpu_events_switch(rotation->events, cpu, last, false);
    programs_flush(rotation->programs, cpu);
    __atomic_store_n(&state->group_turn, ++rotation->turns, __ATOMIC_SEQ_CST);
    if (next != last)
        cpu_events_switch(rotation->events, cpu, next, true);
    __atomic_store_n(&state->counters.changing_groups, false, __ATOMIC_SEQ_CST);
}

void rotation_add_cpu(struct rotation *rotation, int cpu)
{
    const struct programs *programs = rotation->programs;

    rotation->decks[cpu] = deck_of(&programs->setup.kinds[programs->cpus[cpu].kind]);
    if (rotation->decks[cpu].count)
        begin_turn(rotation, cpu);
}

/* A turn lasts until a counted task has run in it, so other CPUs aren't interrupted. */
static bool turn_was_used(const volatile struct cpu_state *state)
{
    return state->slice.owner == OWNER_TARGET || state->slice.owner == OWNER_OUTSIDE ||
           state->pieces[OWNER_TARGET].group_turn == state->group_turn ||
           state->pieces[OWNER_OUTSIDE].group_turn == state->group_turn;
}

static void end_used_turns(struct rotation *rotation)
{
    uint64_t start_ns = duration_now(CLOCK_THREAD_CPUTIME_ID);

    for (int cpu = 0; cpu < rotation->programs->cpu_count; cpu++)
        if (rotation->decks[cpu].count > 1 && turn_was_used(&rotation->programs->cpus[cpu]))
            begin_turn(rotation, cpu);

    double cost_ns = duration_now(CLOCK_THREAD_CPUTIME_ID) - start_ns;

    rotation->round_cost_ns = COST_MEMORY * rotation->round_cost_ns + (1 - COST_MEMORY) * cost_ns;
}

static void read_before_a_wrap(struct rotation *rotation)
{
    uint64_t now = duration_now(CLOCK_MONOTONIC);

    if (now < rotation->next_read_ns)
        return;
    rotation->next_read_ns = now + NARROW_READ_NS;
    for (int cpu = 0; cpu < rotation->programs->cpu_count; cpu++)
        if (rotation->decks[cpu].is_watched)
            programs_flush(rotation->programs, cpu);
}

static void *give_turns(void *context)
{
    struct rotation *rotation = context;
    struct failure ignored;

    /* Capabilities belong to threads, so a server that gives up its own would leave these. */
    drop_privileges(rotation->procfs, false, &ignored);
    rotation_pause(rotation);
    while (!rotation->closing) {
        double mean_ns = fmax(MEAN_TURN_NS, rotation->round_cost_ns / MAX_COST);
        uint64_t turn_ns = (uint64_t)(mean_ns * (0.5 + erand48(rotation->random)));
        uint64_t until =
            duration_now(CLOCK_MONOTONIC) + (rotation->rotates ? turn_ns : NARROW_READ_NS);

        pthread_cond_clockwait(
            &rotation->closed, &rotation->lock, CLOCK_MONOTONIC,
            &(struct timespec){.tv_sec = until / NS_PER_S, .tv_nsec = until % NS_PER_S});
        end_used_turns(rotation);
        if (rotation->is_narrow)
            read_before_a_wrap(rotation);
    }
    rotation_resume(rotation);
    return NULL;
}

/* With every signal blocked, as the loader takes those through a descriptor. */
static int start_thread(struct rotation *rotation, struct failure *failure)
{
    sigset_t all, before;

    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);

    int error = pthread_create(&rotation->thread, NULL, give_turns, rotation);

    pthread_sigmask(SIG_SETMASK, &before, NULL);
    rotation->has_thread = !error;
    return error ? fail(failure, error, "can't start a thread to rotate the events: %s",
                        strerror(error))
                 : 0;
}

int rotation_open(struct rotation **out, const struct programs *programs, struct cpu_events *events,
                  const char *procfs, struct failure *failure)
{
    struct rotation *rotation = *out = memory_new(1, sizeof(*rotation));
    uint64_t seed = duration_now(CLOCK_REALTIME);

    *rotation = (struct rotation){.programs = programs,
                                  .events = events,
                                  .procfs = procfs,
                                  .decks = memory_new(programs->cpu_count, sizeof(struct deck)),
                                  .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .closed = PTHREAD_COND_INITIALIZER,
                                  .is_narrow = programs->setup.has_counters &&
                                               programs->control->word_size == sizeof(uint32_t),
                                  .random = {seed, seed >> 16, seed >> 32}};
    for (size_t k = 0; k < programs->setup.kind_count; k++)
        rotation->rotates |= deck_of(&programs->setup.kinds[k]).count > 1;
    return rotation->rotates || rotation->is_narrow ? start_thread(rotation, failure) : 0;
}

void rotation_close(struct rotation *rotation)
{
    if (!rotation)
        return;
    rotation_pause(rotation);
    rotation->closing = true;
    pthread_cond_signal(&rotation->closed);
    rotation_resume(rotation);
    if (rotation->has_thread)
        pthread_join(rotation->thread, NULL);
    free(rotation->decks);
    free(rotation);
}

void rotation_pause(struct rotation *rotation)
{
    pthread_mutex_lock(&rotation->lock);
}

void rotation_resume(struct rotation *rotation)
{
    pthread_mutex_unlock(&rotation->lock);
}
