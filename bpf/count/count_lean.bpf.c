/* The counting programs without cgroups, PID namespaces and estimates. The verifier would drop
 * those paths too, but only after libbpf had relocated them and it had analysed them, which is a
 * third of the time that bpfpmu takes to start. */
#define LEAN 1

#include "bpf/count/count.bpf.c" // NOLINT(bugprone-suspicious-include)
