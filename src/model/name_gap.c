#include "model/name_gap.h"

const struct name_gap_kind name_gap_kinds[] = {
    [GAP_NONE] = {"", ""},
    [GAP_NO_KALLSYMS] = {"no_kallsyms", "/proc/kallsyms was missing, empty or unreadable"},
    [GAP_NO_CAP_SYSLOG] = {"no_cap_syslog",
                           "/proc/kallsyms hid its addresses. Record with CAP_SYSLOG"},
    [GAP_KPTR_RESTRICT] = {"kptr_restrict",
                           "/proc/kallsyms hid its addresses. Set kernel.kptr_restrict below 2"},
    [GAP_NO_PERF_MAP] =
        {"no_perf_map", "wrote no /tmp/perf-PID.map. For Node give --perf-basic-prof; for Java run "
                        "`jcmd PID Compiler.perfmap` before the recording ends, or give "
                        "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit"},
    [GAP_UNREADABLE_PERF_MAP] = {"unreadable_perf_map",
                                 "has a /tmp/perf-PID.map that couldn't be read. Record as its "
                                 "user, or with CAP_DAC_READ_SEARCH"},
    [GAP_UNTRUSTED_PERF_MAP] = {"untrusted_perf_map",
                                "has a /tmp/perf-PID.map that was refused: it must be a regular "
                                "file with one link, owned by the process's user or by root"},
    [GAP_STALE_PERF_MAP] = {"stale_perf_map",
                            "has a /tmp/perf-PID.map that was refused, as it is older than the "
                            "process. Have the process write it afresh"},
    [GAP_HUGE_PERF_MAP] = {"huge_perf_map",
                           "has a /tmp/perf-PID.map of which only the first 64 MiB were read"},
    [GAP_NOT_IN_PERF_MAP] = {"not_in_perf_map",
                             "has a /tmp/perf-PID.map that doesn't list those addresses"},
};
