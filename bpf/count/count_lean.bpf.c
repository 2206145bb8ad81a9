/* The counting programs without cgroups, PID namespaces, estimates, sleep and command lines. The
 * verifier would drop those paths too, but relocating and analysing them first takes a third of
 * bpfpmu's start-up.
 */
#define LEAN 1

#include "bpf/count/count.bpf.c" // NOLINT(bugprone-suspicious-include)
