#include "doctor/verify/loops.h"

#include <stdlib.h>

#include "arch/loops.h"
#include "base/duration.h"
#include "base/memory.h"

/* 16 MiB. Even a load that hits the last cache stalls the backend for tens of cycles. */
#define NODES (1 << 18)
#define SIZING_NS NS_PER_MS

struct node {
    const struct node *next;
    char rest_of_line[64 - sizeof(void *)];
};

static struct node *nodes;
static volatile uint64_t sink;

/* The nop takes a slot but no unit, and keeps the compiler from merging the additions. */
#define ADD(sum)                             \
    do {                                     \
        (sum) += steps;                      \
        __asm__ volatile("nop" : "+r"(sum)); \
    } while (0)
#define ADD_TO_EACH() \
    ADD(a);           \
    ADD(b);           \
    ADD(c);           \
    ADD(d);           \
    ADD(e);           \
    ADD(f)

static void add_side_by_side(uint64_t count)
{
    register uint64_t steps = count, a = 0, b = 0, c = 0, d = 0, e = 0, f = 0;

    for (; steps; steps--) {
        ADD_TO_EACH();
        ADD_TO_EACH();
        ADD_TO_EACH();
        ADD_TO_EACH();
    }
}

/* A generator of full period, so one cycle visits every node in no regular order. */
static void link_nodes(void)
{
    nodes = memory_new(NODES, sizeof(*nodes));
    for (uint32_t i = 0; i < NODES; i++)
        nodes[i].next = &nodes[(i * 1664525 + 1013904223) % NODES];
}

static void chase_pointers(uint64_t steps)
{
    const struct node *node = nodes;

    while (steps--)
        node = node->next;
    sink = (uintptr_t)node;
}

/* A volatile store can't become a conditional move. */
static void branch_at_random(uint64_t steps)
{
    for (uint64_t state = 1; steps--;) {
        state = state * 6364136223846793005 + 1442695040888963407;
        if (state >> 63)
            sink = state;
    }
}

static void jump_about(uint64_t steps)
{
    while (steps--)
        loops_jump_through_lines();
}

void verify_loops_run(enum known_loop loop, uint64_t steps)
{
    static void (*const loops[])(uint64_t) = {
        [LOOP_RETIRING] = add_side_by_side,    [LOOP_MEMORY] = chase_pointers,
        [LOOP_MISPREDICTS] = branch_at_random, [LOOP_FRONTEND] = jump_about,
        [LOOP_CHAIN] = loops_add_in_chain,
    };

    loops[loop](steps);
}

static uint64_t time_steps(enum known_loop loop, uint64_t steps)
{
    uint64_t start = duration_now(CLOCK_THREAD_CPUTIME_ID);

    verify_loops_run(loop, steps);
    return duration_now(CLOCK_THREAD_CPUTIME_ID) - start;
}

uint64_t verify_loops_size(enum known_loop loop, uint64_t ns)
{
    if (loop == LOOP_MEMORY && !nodes)
        link_nodes();
    for (uint64_t steps = 16;; steps *= 2) {
        uint64_t took = time_steps(loop, steps);

        /* Twice, so that one page fault or interrupt doesn't make the loop seem slow. */
        if (took >= SIZING_NS && (took = time_steps(loop, steps)) >= SIZING_NS)
            return steps * ns / took + 1;
    }
}

void verify_loops_release(void)
{
    free(nodes);
    nodes = NULL;
}
