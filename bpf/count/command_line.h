/* Sends a process's arguments to the loader, from a hook that runs in that process's memory. */
#pragma once

#include "bpf/count/identity.h"

#define SENDS_COMMAND_LINES (!LEAN && setup.command_lines)

/* Only the first half of the ring is for these, so that they never cost a count its place. */
static __always_inline void command_line_send(struct task_struct *process, bool is_exit)
{
    __u32 key = 0;
    struct cpu_state *cpu = cpu_state_get(bpf_get_smp_processor_id());
    struct command_record *record = bpf_map_lookup_elem(&command_scratch, &key);
    struct mm_struct___arguments *memory = (void *)BPF_CORE_READ(current_task(), mm);
    __u64 start = BPF_CORE_READ(memory, arg_start), size = BPF_CORE_READ(memory, arg_end) - start;

    if (!cpu || !record)
        return;
    if (record->is_busy || bpf_ringbuf_query(&task_ring, BPF_RB_AVAIL_DATA) > setup.ring_size / 2) {
        cpu->statistics.lost_command_lines++;
        return;
    }
    *(volatile __u8 *)&record->is_busy = true;
    CLAMP_FOR_VERIFIER(size, COMMAND_LINE_SIZE);
    if (!memory || bpf_probe_read_user(record->arguments, size, (const void *)start))
        size = 0;
    record->type = RECORD_COMMAND;
    record->image = BPF_CORE_READ(process, self_exec_id);
    record->process_id = process_id_of(process);
    record->size = size;
    record->is_exit = is_exit;
    CLAMP_FOR_VERIFIER(size, COMMAND_LINE_SIZE);
    bpf_ringbuf_output(&task_ring, record,
                       __builtin_offsetof(struct command_record, arguments) + size,
                       ring_wakeup_flags());
    *(volatile __u8 *)&record->is_busy = false;
}
