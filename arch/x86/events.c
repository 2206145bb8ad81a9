#include "arch/x86/events.h"

const struct cpu_event sandybridge_events[] = {
    {"uops_issued.any", "event=0x0e,umask=0x01"},
    {"uops_retired.retire_slots", "event=0xc2,umask=0x02"},
    {"idq_uops_not_delivered.core", "event=0x9c,umask=0x01"},
    {"int_misc.recovery_cycles", "event=0x0d,umask=0x03,cmask=1"},
    {"idq_uops_not_delivered.cycles_0_uops_deliv.core", "event=0x9c,umask=0x01,cmask=4"},
    {"br_misp_retired.all_branches", "event=0xc5"},
    {"machine_clears.count", "event=0xc3,umask=0x01,cmask=1,edge"},
    {0},
};

const struct cpu_event skylake_events[] = {
    {"uops_issued.any", "event=0x0e,umask=0x01"},
    {"uops_retired.retire_slots", "event=0xc2,umask=0x02"},
    {"idq_uops_not_delivered.core", "event=0x9c,umask=0x01"},
    {"int_misc.recovery_cycles", "event=0x0d,umask=0x01"},
    {"idq_uops_not_delivered.cycles_0_uops_deliv.core", "event=0x9c,umask=0x01,cmask=4"},
    {"br_misp_retired.all_branches", "event=0xc5"},
    {"machine_clears.count", "event=0xc3,umask=0x01,cmask=1,edge"},
    {0},
};

const struct cpu_event icelake_events[] = {
    {"topdown.slots_p", "event=0xa4,umask=0x01"},
    {"topdown.backend_bound_slots", "event=0xa4,umask=0x02"},
    {"uops_retired.slots", "event=0xc2,umask=0x02"},
    {"idq_uops_not_delivered.core", "event=0x9c,umask=0x01"},
    {"int_misc.uop_dropping", "event=0x0d,umask=0x10"},
    {"int_misc.clears_count", "event=0x0d,umask=0x01,cmask=1,edge"},
    {"idq_uops_not_delivered.cycles_0_uops_deliv.core", "event=0x9c,umask=0x01,cmask=5"},
    {"br_misp_retired.all_branches", "event=0xc5"},
    {"machine_clears.count", "event=0xc3,umask=0x01,cmask=1,edge"},
    {0},
};

const struct cpu_event goldencove_events[] = {
    {"topdown.slots_p", "event=0xa4,umask=0x01"},
    {"topdown.backend_bound_slots", "event=0xa4,umask=0x02"},
    {"uops_retired.slots", "event=0xc2,umask=0x02"},
    {"idq_uops_not_delivered.core", "event=0x9c,umask=0x01"},
    {"int_misc.uop_dropping", "event=0xad,umask=0x10"},
    {"idq_uops_not_delivered.cycles_0_uops_deliv.core", "event=0x9c,umask=0x01,cmask=6"},
    {"uops_retired.heavy", "event=0xc2,umask=0x01"},
    {"topdown.br_mispredict_slots", "event=0xa4,umask=0x08"},
    {"topdown.memory_bound_slots", "event=0xa4,umask=0x10"},
    {0},
};

const struct cpu_event lioncove_events[] = {
    {"topdown.slots_p", "event=0xa4,umask=0x01"},
    {"topdown.backend_bound_slots", "event=0xa4,umask=0x02"},
    {"uops_retired.slots", "event=0xc2,umask=0x02"},
    {"idq_bubbles.core", "event=0x9c,umask=0x01"},
    {"idq_bubbles.fetch_latency", "event=0x9c,umask=0x04"},
    {"uops_retired.heavy", "event=0xc2,umask=0x01"},
    {"topdown.br_mispredict_slots", "event=0xa4,umask=0x08"},
    {"topdown.memory_bound_slots", "event=0xa4,umask=0x10"},
    {0},
};

/* Level 1 alone. On Nova Lake and Diamond Rapids only counter 3 counts memory_bound_slots,
 * but Linux 7.2 would put it on any. */
const struct cpu_event architectural_events[] = {
    {"topdown.slots_p", "event=0xa4,umask=0x01"},
    {"topdown.backend_bound_slots", "event=0xa4,umask=0x02"},
    {"uops_retired.slots", "event=0xc2,umask=0x02"},
    {"idq_bubbles.core", "event=0x9c,umask=0x01"},
    {0},
};

const struct cpu_event atom_events[] = {
    {"topdown_fe_bound.frontend_latency", "event=0x71,umask=0x72"},
    {"topdown_bad_speculation.mispredict", "event=0x73,umask=0x04"},
    {"topdown_be_bound.alloc_restrictions", "event=0x74,umask=0x01"},
    {0},
};

const struct cpu_event zen2_events[] = {
    {"de_dis_uop_queue_empty_di0", "event=0xa9"},
    {"ex_ret_brn_misp", "event=0xc3"},
    {0},
};

const struct cpu_event zen4_events[] = {
    {"ex_ret_ops", "event=0xc1"},
    {"de_src_op_disp.all", "event=0xaa,umask=0x07"},
    {"de_no_dispatch_per_slot.no_ops_from_frontend", "event=0x1a0,umask=0x01"},
    {"de_no_dispatch_per_slot.no_ops_from_frontend_cycles", "event=0x1a0,umask=0x01,cmask=6"},
    {"de_no_dispatch_per_slot.backend_stalls", "event=0x1a0,umask=0x1e"},
    {"de_no_dispatch_per_slot.smt_contention", "event=0x1a0,umask=0x60"},
    {"ex_no_retire.load_not_complete", "event=0xd6,umask=0xa2"},
    {"ex_no_retire.not_complete", "event=0xd6,umask=0x02"},
    {"ex_ret_ucode_ops", "event=0x1c2"},
    {"ex_ret_brn_misp", "event=0xc3"},
    {"resyncs_or_nc_redirects", "event=0x96"},
    {0},
};

/* Zen 6 has the same codes, and calls the last bp_fe_redir.resync. */
const struct cpu_event zen5_events[] = {
    {"ex_ret_ops", "event=0xc1"},
    {"de_src_op_disp.all", "event=0xaa,umask=0x07"},
    {"de_no_dispatch_per_slot.no_ops_from_frontend", "event=0x1a0,umask=0x01"},
    {"de_no_dispatch_per_slot.no_ops_from_frontend_cycles", "event=0x1a0,umask=0x01,cmask=8"},
    {"de_no_dispatch_per_slot.backend_stalls", "event=0x1a0,umask=0x1e"},
    {"de_no_dispatch_per_slot.smt_contention", "event=0x1a0,umask=0x60"},
    {"ex_no_retire.load_not_complete", "event=0xd6,umask=0xa2"},
    {"ex_no_retire.not_complete", "event=0xd6,umask=0x02"},
    {"ex_ret_ucode_ops", "event=0x1c2"},
    {"ex_ret_brn_misp", "event=0xc3"},
    {"bp_redirects.resync", "event=0x9f,umask=0x01"},
    {0},
};
