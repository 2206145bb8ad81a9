/* A perf_event program can't be run on demand, so this one calls the same functions. */
#include "bpf/sample/tables.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct branch_stack stack = {};
__u64 record_count = 0;
__u32 cpu = 0;
__u64 sample[SAMPLE_VALUE_SIZE(SAMPLE_FRAMES) / sizeof(__u64)] = {};

SEC("raw_tp")
int feed(void *context)
{
    struct sample_value *value = (struct sample_value *)sample;
    struct sample_key key = {.thread_id = value->who.thread_id, .hash = value->frames[0]};
    struct tables tables;

    if (!tables_find(&tables, cpu))
        return 0;
    stack.key.thread_id = key.thread_id;
    if (sample_add(&tables, &key, value))
        branches_add(&tables, &stack, record_count, 0);
    notify_if_crowded(&tables);
    return 0;
}
