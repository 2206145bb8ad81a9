/* A saved set of registers, on whichever architecture the kernel is. */
#pragma once

#include "vmlinux/sample.h"
#include "vmlinux/words.h"

#define HAS_REGISTER(field) bpf_core_field_exists(((struct pt_regs *)0)->field)
#define REGISTER(field) BPF_CORE_READ((struct pt_regs *)regs, field)
#define TRY_REGISTER(field)  \
    if (HAS_REGISTER(field)) \
    return REGISTER(field)

static __always_inline __u64 program_counter(void *regs)
{
    TRY_REGISTER(ip);
    TRY_REGISTER(pc);
    TRY_REGISTER(epc);
    TRY_REGISTER(nip);
    TRY_REGISTER(cp0_epc);
    TRY_REGISTER(uregs[15]);
    return 0;
}

static __always_inline __u64 stack_pointer(void *regs)
{
    TRY_REGISTER(sp);
    TRY_REGISTER(gpr[1]);
    TRY_REGISTER(uregs[13]);
    if (HAS_REGISTER(cp0_epc))
        return REGISTER(regs[29]);
    return 0;
}

/* Elsewhere a call leaves it in a register. */
static __always_inline bool calls_push_return_address(void)
{
    return HAS_REGISTER(ip);
}

static __always_inline __u64 link_register(void *regs)
{
    TRY_REGISTER(ra);
    TRY_REGISTER(link);
    TRY_REGISTER(uregs[14]);
    if (HAS_REGISTER(pc))
        return REGISTER(regs[30]);
    return 0;
}
