"""Joins the PMU model to QEMU's source. Each hook only adds lines of ours, at a place that is
found by name."""

import re
from dataclasses import dataclass

from cache import LabError

TCG = "target/i386/tcg"
MODEL_FOLDER = f"{TCG}/pmu_model"
END = r"\Z"
BODY = r"(?<=\n\{\n)"


@dataclass(frozen=True)
class Hook:
    path: str
    function: str | None  # the search starts at its definition
    before: str  # a pattern; the text goes above the first line that has it
    text: str

    def apply(self, source):
        path = source / self.path
        code = path.read_text()
        start = re.search(rf"^\w.*\b{self.function}\([^;{{]*\{{" if self.function else "",
                          code, re.MULTILINE)
        found = start and re.compile(self.before, re.MULTILINE).search(code, start.start())
        if not found or (self.function and "\n}" in code[start.start():found.start() - 1]):
            raise LabError(f"this QEMU has no place in {self.path} for: {self.text}")
        line = code.rfind("\n", 0, found.start()) + 1
        path.write_text(f"{code[:line]}{self.text}\n{code[line:]}")


HOOKS = [
    Hook("hw/intc/apic.c", None, END, """
        void pmu_interrupt(DeviceState *apic, bool mask);
        void pmu_interrupt(DeviceState *apic, bool mask)
        {
            apic_local_deliver(APIC(apic), APIC_LVT_PERFORM);
            APIC(apic)->lvt[APIC_LVT_PERFORM] |= mask ? APIC_LVT_MASKED : 0;
        }"""),
    Hook("target/i386/cpu.h", None, r"\bend_reset_fields;",
         "uint32_t pmu_retired, pmu_branch; target_ulong pmu_from, pmu_to;"),
    Hook("target/i386/cpu.h", None, r"\bcpuid_level_func7;", "struct pmu *pmu;"),
    Hook("target/i386/helper.h", None, END,
         "DEF_HELPER_1(pmu_rdpmc, void, env)\n"
         "DEF_HELPER_FLAGS_2(pmu_block, TCG_CALL_NO_RWG, void, env, i32)"),

    Hook(f"{TCG}/translate.c", None, r"\bgen_conditional_jump_labels\(",
         '#include "pmu_model/translation.h"'),
    Hook(f"{TCG}/translate.c", "i386_tr_tb_start", BODY, "emit_block_start(db);"),
    Hook(f"{TCG}/translate.c", "i386_tr_translate_insn", r"\bsigsetjmp\(",
         "emit_instruction_start(dcbase);"),
    Hook(f"{TCG}/translate.c", "gen_conditional_jump_labels", r"\bgen_jmp_rel\(",
         "emit_relative_branch(s, BRANCH_JCC, diff);"),
    # A call is translated as a push and a jump.
    Hook(f"{TCG}/emit.c.inc", "gen_JMP", r"\bgen_jmp_rel\(",
         "emit_relative_branch(s, decode->e.gen == gen_JMP ? BRANCH_JMP_REL : BRANCH_CALL_REL,"
         " decode->immediate);"),
    Hook(f"{TCG}/emit.c.inc", "gen_JMP_m", BODY,
         "emit_branch(s, decode->e.gen == gen_JMP_m ? BRANCH_JMP_IND : BRANCH_CALL_IND, s->T0);"),
    Hook(f"{TCG}/emit.c.inc", "gen_RET", r"\bgen_op_jmp_v\(", "emit_branch(s, BRANCH_RET, s->T0);"),
    # QEMU's own RDPMC always faults.
    Hook(f"{TCG}/emit.c.inc", "gen_RDPMC", r"\bgen_helper_rdpmc\(",
         "gen_helper_pmu_rdpmc(tcg_env); return;"),
    # An instruction that faults runs again, and must be counted once.
    Hook(f"{TCG}/tcg-cpu.c", "x86_restore_state_to_opc", r"\bCF_PCREL\b", "env->pmu_retired--;"),

    Hook(f"{TCG}/misc_helper.c", None, r"\bhelper_cpuid\(", '#include "pmu_model/hooks.h"'),
    Hook(f"{TCG}/misc_helper.c", "helper_cpuid", r"\[R_EAX\] =",
         "pmu_cpuid(env, env->regs[R_EAX], env->regs[R_ECX], &eax, &ebx, &ecx, &edx);"),
    Hook(f"{TCG}/system/misc_helper.c", None, r"\bhelper_outb\(",
         '#include "../pmu_model/hooks.h"'),
    Hook(f"{TCG}/system/misc_helper.c", "helper_wrmsr", r"\bswitch\b",
         "if (pmu_wrmsr(env, env->regs[R_ECX], val, GETPC())) return;"),
    Hook(f"{TCG}/system/misc_helper.c", "helper_rdmsr", r"\bswitch\b", """
        if (pmu_rdmsr(env, env->regs[R_ECX], &val)) {
            env->regs[R_EAX] = extract64(val, 0, 32);
            env->regs[R_EDX] = extract64(val, 32, 32);
            return;
        }"""),
]


def add_model(source, model_files):
    """model_files has the text of each of the model's files, by name."""
    (source / MODEL_FOLDER).mkdir()
    for name, text in model_files.items():
        (source / MODEL_FOLDER / name).write_text(text)
    compiled = [f"pmu_model/{name}" for name in model_files if name.endswith(".c")]
    for hook in [*HOOKS, Hook(f"{TCG}/meson.build", None, END, f"i386_ss.add(files({compiled}))")]:
        hook.apply(source)
