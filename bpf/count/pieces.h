/* A piece is the time that a task ran within one turn of a rotating group. A group sees or misses a
 * piece whole, so the pieces' sum of squares gives a scaled count's error: see metric/scaling.c. */
#pragma once

#include "bpf/count/maps.h"

#define LONGEST_PIECE_NS (1 << 30) /* so that the sums can't overflow */

/* Returns what `ns` adds to the piece's square, in PIECE_SQUARE_UNIT. */
static __always_inline __u64 piece_grow(struct piece *piece, __u32 group_turn, __u64 ns)
{
    __u64 before = piece->group_turn == group_turn ? piece->ns : 0;
    __u64 after = before + ns < LONGEST_PIECE_NS ? before + ns : LONGEST_PIECE_NS;

    piece->group_turn = group_turn;
    piece->ns = after;
    return ((before + after) / 1024 + 1) * (ns / (PIECE_SQUARE_UNIT / 1024));
}

static __always_inline void pieces_add(struct cpu_state *cpu, __u64 owner, struct reads *account,
                                       struct task_entry *entry, __u64 slice_ns)
{
    if (!setup.rotates)
        return;
    __u32 group_turn = *(volatile __u32 *)&cpu->group_turn;
    __u64 shared = piece_grow(&cpu->pieces[owner & OWNER_STRANGER], group_turn, slice_ns);

    account->shared_pieces += shared;
    if (!entry)
        return;
    entry->reads.shared_pieces += shared;
    entry->reads.own_pieces += piece_grow(&entry->piece, group_turn, slice_ns);
}
