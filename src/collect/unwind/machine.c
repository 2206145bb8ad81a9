#include "collect/unwind/machine.h"

#include <elf.h>
#include <string.h>

#include "base/memory.h"

/* The places of the registers in a signal frame follow from each ABI's ucontext_t. x86's frame
 * starts with that; the others have a siginfo_t of 128 bytes first. */
#define X86_SAVED(index) (40 + 8 * (index))
#define ARM64_SAVED(index) (128 + 184 + 8 * (index))
#define RISCV_SAVED(index) (128 + 176 + 8 * (index))
#define CODE(bytes) .sigreturn = (bytes), .sigreturn_size = sizeof(bytes) - 1

static const struct frame_machine machines[] = {
    {
        "x86_64",
        EM_X86_64,
        .sp = 7,
        .fp = 6,
        .bx = 3,
        .link = 5,
        .return_column = 16,
        CODE("\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05"), /* mov $15,%rax; syscall */
        .go_keeps_fp = true,
        .walk = {.address_mask = ~0ULL >> 1,
                 .fp_to_cfa = 16,
                 .signal_pc = X86_SAVED(16),
                 .signal_sp = X86_SAVED(15),
                 .signal_fp = X86_SAVED(10),
                 .signal_bx = X86_SAVED(11),
                 .signal_link = X86_SAVED(8),
                 .is_x86 = 1},
    },
    {
        "aarch64",
        EM_AARCH64,
        .sp = 31,
        .fp = 29,
        .bx = NO_REGISTER,
        .link = 30,
        .return_column = 30,
        CODE("\x68\x11\x80\xd2\x01\x00\x00\xd4"), /* mov x8,#139; svc #0 */
        .go_keeps_fp = true,
        .walk = {.address_mask = (1ULL << 48) - 1,
                 .fp_to_cfa = 16,
                 .signal_pc = ARM64_SAVED(32),
                 .signal_sp = ARM64_SAVED(31),
                 .signal_fp = ARM64_SAVED(29),
                 .signal_link = ARM64_SAVED(30),
                 .record_floats = 1},
    },
    {
        "riscv64",
        EM_RISCV,
        .sp = 2,
        .fp = 8,
        .bx = NO_REGISTER,
        .link = 1,
        .return_column = 1,
        CODE("\x93\x08\xb0\x08\x73\x00\x00\x00"), /* li a7,139; ecall */
        .walk = {.address_mask = ~0ULL >> 1,
                 .signal_pc = RISCV_SAVED(0),
                 .signal_sp = RISCV_SAVED(2),
                 .signal_fp = RISCV_SAVED(8),
                 .signal_link = RISCV_SAVED(1)},
    },
};

const struct frame_machine *frame_machine_named(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(machines); i++)
        if (!strcmp(machines[i].name, name))
            return &machines[i];
    return NULL;
}

struct unwind_rule frame_machine_leaf(const struct frame_machine *machine)
{
    int pushed = machine->walk.is_x86 ? 8 : 0;

    return (struct unwind_rule){.kind = RULE_SP, .offset = pushed, .return_at = -pushed};
}
