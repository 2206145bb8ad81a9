/* Walks a task's user stack by the tables that the loader has given. Where it lacks one, it sends
 * the loader a copy of the rest of the stack, from which the loader learns what to give. */
#pragma once

#include "bpf/sample/registers.h"
#include "bpf/sample/scratch.h"
#include "bpf/sample/tables.h"
#include "bpf/sample/unwind_step.h"
#include "vmlinux/sample.h"

#include <bpf/bpf_core_read.h>

#define NO_WINDOW 1
#define CROWDED_COPY_PAGES 4
#define SMALLEST_KERNEL_STACK 8192
#define LARGEST_KERNEL_STACK 131072
#define LARGEST_STACK_PADDING 16

const volatile struct unwind_machine unwind_machine = {};
/* Where a task's user registers are in its kernel stack, once a sample has shown it. */
__u64 user_registers_at = 0;

struct unwind_table {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_INNER_MAP | BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, TABLE_BLOCK_WORDS * sizeof(__u32));
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
    __uint(max_entries, UNWIND_TABLES);
    __uint(key_size, sizeof(__u32));
    __array(values, struct unwind_table);
} unwind_tables SEC(".maps");

/* The loader sets the sizes that are left open. Only it writes to this one. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(key_size, sizeof(struct unwind_key));
    __uint(value_size, sizeof(struct unwind_process));
} unwind_processes SEC(".maps");

/* One for each CPU's number. They are too large for a per-CPU map. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct stack_copy));
} unwind_drafts SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} unwind_copies SEC(".maps");

static __always_inline const void *table_words(void *table, __u32 place, __u32 count)
{
    __u32 number = place / TABLE_BLOCK_WORDS;
    const __u32 *block = bpf_map_lookup_elem(table, &number);

    return block ? block + (place & (TABLE_BLOCK_WORDS - count)) : NULL;
}

/* The verifier checks a global function once, and not for every call. Before Linux 5.12 those take
 * no pointers, so they find the scratch themselves. */
__noinline int unwind_read_window(__u64 start)
{
    struct scratch *scratch = scratch_get();

    if (!scratch)
        return false;
    bool read = !bpf_probe_read_user(scratch->window, WINDOW_BYTES, (void *)start);

    scratch->window_address = read ? start : NO_WINDOW;
    return read;
}

static __always_inline bool stack_word(void *memory, __u64 address, __u64 *word)
{
    struct scratch *scratch = memory;
    __u64 start = address & -(__u64)WINDOW_BYTES;

    if (address % sizeof(__u64) || (start != scratch->window_address && !unwind_read_window(start)))
        return false;
    *word = scratch->window[address % WINDOW_BYTES / sizeof(__u64)];
    return true;
}

static __always_inline __u64 code_word(void *memory, __u64 address)
{
    __u64 word;

    bpf_probe_read_user(&word, sizeof(word), (void *)address);
    return word;
}

static __always_inline void walk_start(struct unwind_walk *walk, void *regs)
{
    walk->interrupted = true;
    walk->sp_guessed = false;
    walk->bx = LOST_VALUE;
    if (HAS_REGISTER(ip)) {
        walk->pc = REGISTER(ip);
        walk->sp = REGISTER(sp);
        walk->fp = REGISTER(bp);
        walk->bx = REGISTER(bx);
        walk->link = REGISTER(di);
        walk->result = REGISTER(ax);
    } else if (HAS_REGISTER(pc)) {
        walk->pc = REGISTER(pc);
        walk->sp = REGISTER(sp);
        walk->fp = REGISTER(regs[29]);
        walk->link = REGISTER(regs[30]);
    } else if (HAS_REGISTER(epc)) {
        walk->pc = REGISTER(epc);
        walk->sp = REGISTER(sp);
        walk->fp = REGISTER(s0);
        walk->link = REGISTER(ra);
    }
}

/* The user registers are at the top of the kernel stack, whose size and padding depend on how the
 * kernel was built. The right place is the one that holds `user_pc`. The helper that knows it came
 * only in Linux 5.15. */
static __always_inline void user_registers_seek(void *stack, __u64 user_pc)
{
#pragma nounroll
    for (__u64 size = SMALLEST_KERNEL_STACK; size <= LARGEST_KERNEL_STACK; size *= 2) {
#pragma nounroll
        for (__u64 padding = 0; padding <= LARGEST_STACK_PADDING; padding += sizeof(__u64)) {
            __u64 place = size - padding - bpf_core_type_size(struct pt_regs);

            if (program_counter(stack + place) == user_pc) {
                user_registers_at = place;
                return;
            }
        }
    }
}

/* 0 where there is no user stack: in a kernel thread, at the end of an exit, or inside an exec. */
static __always_inline __u64 user_stack_start(void *any_task)
{
    struct task_struct___sampled *task = any_task;
    struct mm_struct *mm = BPF_CORE_READ(task, mm);

    return BPF_CORE_READ(task, flags) & (PF_KTHREAD | PF_IO_WORKER) ||
                   !BPF_CORE_READ(mm, start_code)
               ? 0
               : BPF_CORE_READ(mm, start_stack);
}

/* For a 32-bit Arm program the kernel follows a layout of frames that compilers no longer make, so
 * only the first is true. */
static __always_inline __u64 user_frames_to_trust(void *task)
{
    bool is_arm_32 =
        HAS_REGISTER(uregs[15]) || (HAS_REGISTER(pc) && !(user_stack_start(task) >> 32));

    return is_arm_32 ? 1 : SAMPLE_CHAIN_FRAMES;
}

/* A page that isn't in memory proves nothing. Another library's first page would be. */
static __always_inline bool mapping_is_stale(const struct unwind_mapping *mapping)
{
    __u32 found;

    return mapping->check_address &&
           !bpf_probe_read_user(&found, sizeof(found), (void *)mapping->check_address) &&
           found != mapping->check;
}

/* Sets the scratch's mapping to that of the walk's frame, and returns STACK_OPEN if there is one.
 */
static __always_inline enum stack_end mapping_find(struct scratch *scratch)
{
    const struct sample_value *sample = (struct sample_value *)scratch->sample;
    struct unwind_key key = {sample->who.process_id, sample->who.image};
    const struct unwind_process *process = bpf_map_lookup_elem(&unwind_processes, &key);
    struct unwind_walk *walk = &scratch->walk;
    __u64 address = walk_address(walk);

    if (!process)
        return STACK_NEEDS_LOADER;
    walk->low = 0;
    for (__u64 step = UNWIND_MAPPINGS / 2; step; step /= 2) {
        __u64 next = (walk->low + step) % UNWIND_MAPPINGS;

        if (next < process->count && process->mappings[next].start <= address)
            walk->low = next;
    }
    scratch->mapping = process->mappings[walk->low % UNWIND_MAPPINGS];
    /* The loader may have given this element to another process meanwhile. */
    if (process->key.process_id != key.process_id || process->key.image != key.image)
        return STACK_NEEDS_LOADER;
    if (process->count && mapping_holds(&scratch->mapping, address))
        return mapping_is_stale(&scratch->mapping) ? STACK_NEEDS_LOADER : STACK_OPEN;
    return !walk->interrupted && sample->first_ns < process->quiet_until ? STACK_BROKEN
                                                                         : STACK_NEEDS_LOADER;
}

__noinline int unwind_find_mapping(void)
{
    struct scratch *scratch = scratch_get();

    return scratch ? mapping_find(scratch) : STACK_CUT;
}

/* 0 for code that no table can describe. */
static __always_inline __u64 rule_key(const struct scratch *scratch)
{
    __u64 offset = walk_address(&scratch->walk) - scratch->mapping.base;

    return scratch->mapping.table >= UNWIND_TABLES || offset >> 32
               ? 0
               : scratch->mapping.serial << 32 | offset;
}

static __always_inline struct recent_rule *recent_rule(struct scratch *scratch, __u64 key)
{
    return &scratch->recent[mix(0, key) % RECENT_RULES];
}

/* Makes the rule of the walk's frame a recent one. False if the kernel lacks the table. */
__noinline int unwind_find_rule(__u64 key)
{
    struct scratch *scratch = scratch_get();

    if (!scratch)
        return false;
    struct unwind_rule rule = {.kind = RULE_UNKNOWN};
    void *table = bpf_map_lookup_elem(&unwind_tables, &scratch->mapping.table);

    if (key && !table)
        return false;
    if (key)
        rule = rule_find(&scratch->walk, table, (__u32)key);
    *recent_rule(scratch, key) = (struct recent_rule){key, rule};
    return true;
}

__noinline int unwind_frame(void)
{
    struct scratch *scratch = scratch_get();

    if (!scratch)
        return STACK_CUT;
    if (!mapping_holds(&scratch->mapping, walk_address(&scratch->walk))) {
        int end = unwind_find_mapping();

        if (end != STACK_OPEN)
            return end;
    }
    __u64 key = rule_key(scratch);
    const struct recent_rule *recent = recent_rule(scratch, key);

    if (recent->key != key && !unwind_find_rule(key))
        return STACK_NEEDS_LOADER;
    return unwind_step(&scratch->walk, (struct sample_value *)scratch->sample, &unwind_machine,
                       &scratch->mapping, recent->rule, scratch);
}

/* Returns 0 once the loader has the sample. */
__noinline int unwind_send_copy(__u32 cpu_number)
{
    struct stack_copy *copy = bpf_map_lookup_elem(&unwind_drafts, &cpu_number);
    struct scratch *scratch = scratch_get();

    if (!copy || !scratch)
        return -1;
    /* When the loader is behind, it is better to have the near frames of many samples. */
    bool crowded = bpf_ringbuf_query(&unwind_copies, BPF_RB_AVAIL_DATA) >
                   bpf_ringbuf_query(&unwind_copies, BPF_RB_RING_SIZE) / 2;

    bpf_probe_read_kernel(&copy->walk, sizeof(copy->walk), &scratch->walk);
    bpf_probe_read_kernel(copy->sample, sizeof(copy->sample), scratch->sample);
    copy->sampled = scratch->address;
    copy->address = (copy->walk.sp - RED_ZONE) & -(__u64)COPY_PAGE;
    copy->readable = copy->walk.high = 0;
    copy->pages = crowded ? CROWDED_COPY_PAGES : COPY_PAGES;
    if ((copy->walk.first_sp - copy->address) / COPY_PAGE < copy->pages)
        copy->pages = (copy->walk.first_sp - copy->address) / COPY_PAGE + 1;
    /* A large array that was never touched leaves a hole. */
    for (__u64 i = 0; i < COPY_PAGES && i < *(volatile __u64 *)&copy->pages; i++) {
        if (bpf_probe_read_user(copy->bytes + i * COPY_PAGE, COPY_PAGE,
                                (void *)copy->address + i * COPY_PAGE))
            continue;
        copy->readable |= 1ULL << i;
        copy->walk.high = (i + 1) * COPY_PAGE;
    }
    __u64 size = __builtin_offsetof(struct stack_copy, bytes) + copy->walk.high;

    barrier_var(size);
    if (size > sizeof(*copy))
        return -1;
    return bpf_ringbuf_output(&unwind_copies, copy, size, BPF_RB_FORCE_WAKEUP);
}

/* Adds the frames from the scratch's walk on. STACK_NEEDS_LOADER means that the sample was sent. */
static __always_inline enum stack_end unwind(struct scratch *scratch, const struct sample_cpu *cpu)
{
    struct sample_value *sample = (struct sample_value *)scratch->sample;
    int end = STACK_OPEN;

    scratch->mapping.start = scratch->mapping.end = 0;
    scratch->window_address = NO_WINDOW;
#pragma nounroll
    for (int i = 0; i < SAMPLE_FRAMES && end == STACK_OPEN; i++)
        end = unwind_frame();
    if (end == STACK_OPEN)
        return STACK_CUT;
    if (end != STACK_NEEDS_LOADER || !unwind_send_copy(cpu->number - 1))
        return end;
    if (scratch->walk.interrupted)
        frame_add(sample, &scratch->walk, false);
    return STACK_CUT;
}
