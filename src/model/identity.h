/* Whose row it is: a task, and the places that the task ran in. */
#pragma once

#include <stdint.h>

#define ROW_COMM_SIZE 16

/* Names are raw, untrusted bytes. The snapshot or rollup that holds the row owns the strings, which
 * are NULL where unknown. */
struct identity {
    /* Below 2^53, and they survive PID reuse. An exec keeps them and raises `image`: what came
     * before it and what came after are different rows. */
    uint64_t thread_id, process_id;
    uint32_t image;
    int32_t pid, tid, ppid;
    int32_t last_cpu;        /* under KEY_CPU, the row's CPU */
    uint64_t started, ended; /* ns since 1970; 0 unless it falls in the run */
    char comm[ROW_COMM_SIZE], process_comm[ROW_COMM_SIZE];
    const char *cgroup;
    const char *container_id, *container, *pod, *pod_namespace;
};
