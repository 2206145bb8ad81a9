#include "arch/instructions.h"

#include <elf.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

/* Values of EF_MIPS_ARCH, which glibc's header lacks. */
#define MIPS_ARCH_32R6 0x90000000U
#define MIPS_ARCH_64R6 0xa0000000U

static const struct {
    unsigned machine, flag_mask, flags;
    const struct instruction_set *set;
} choices[] = {
    {EM_X86_64, 0, 0, &x86_instructions},
    {EM_386, 0, 0, &x86_instructions},
    {EM_AARCH64, 0, 0, &arm64_instructions},
    {EM_ARM, 0, 0, &arm_instructions},
    {EM_RISCV, 0, 0, &riscv_instructions},
    {EM_PPC64, 0, 0, &powerpc_instructions},
    {EM_MIPS, EF_MIPS_ARCH, MIPS_ARCH_32R6, &mips_r6_instructions},
    {EM_MIPS, EF_MIPS_ARCH, MIPS_ARCH_64R6, &mips_r6_instructions},
    {EM_MIPS, 0, 0, &mips_instructions},
};

const struct instruction_set *instruction_set_for(unsigned machine, unsigned flags)
{
    for (size_t i = 0; i < sizeof(choices) / sizeof(choices[0]); i++) {
        if (choices[i].machine == machine && (flags & choices[i].flag_mask) == choices[i].flags)
            return choices[i].set;
    }
    return &generic_instructions;
}

static const char *skip_prefixes(const char *const *prefixes, const char *text)
{
    for (const char *const *prefix = prefixes; prefix && *prefix;) {
        if (strncmp(text, *prefix, strlen(*prefix)) != 0) {
            prefix++;
            continue;
        }
        text += strlen(*prefix);
        prefix = prefixes;
    }
    return text;
}

struct instruction_class instruction_classify(const struct instruction_set *set, const char *text)
{
    char spaced[96];

    snprintf(spaced, sizeof(spaced), "%s ", skip_prefixes(set->prefixes, text));
    for (const struct instruction_rule *rule = set->rules; rule->pattern; rule++) {
        if (!fnmatch(rule->pattern, spaced, FNM_EXTMATCH))
            return rule->class;
    }
    return (struct instruction_class){INSTRUCTION_PLAIN, 0};
}
