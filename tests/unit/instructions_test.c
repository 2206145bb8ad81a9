/* Assembles each instruction, disassembles it, and checks its class and its target. */
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "symbol/disassembly.h"
#include "workshop.h"

#define PLAIN INSTRUCTION_PLAIN
#define JUMP INSTRUCTION_JUMP
#define CALL INSTRUCTION_CALL
#define RETURN INSTRUCTION_RETURN
#define IF BRANCH_CONDITIONAL
#define INDIRECT BRANCH_INDIRECT
#define DELAYED BRANCH_DELAY_SLOT

/* Those that name the label "goal" must be seen to go there, and no others. */
struct example {
    const char *source;
    enum instruction_kind kind;
    unsigned traits;
};

static void check_example(struct binary *binary, const struct disassembly *code,
                          const struct example *example, size_t number)
{
    char name[32];

    snprintf(name, sizeof(name), "case%zu", number);
    uint64_t address = workshop_symbol(binary, name)->address;
    const struct instruction *seen =
        &code->instructions[disassembly_count_up_to(code, address) - 1];
    bool direct = example->kind != PLAIN && strstr(example->source, "goal");

    assert_int_equal(seen->address, address);
    if (seen->class.kind != example->kind || seen->class.traits != example->traits ||
        seen->has_target != direct || strstr(seen->text, "<") || !*seen->text ||
        (direct && seen->target != workshop_symbol(binary, "goal")->address))
        fail_msg("'%s' read as '%s': kind %d, traits %u, target %#llx", example->source, seen->text,
                 seen->class.kind, seen->class.traits, (unsigned long long)seen->target);
    assert_int_equal(seen[1].in_delay_slot, !!(example->traits & DELAYED));
}

static void check(const char *set, const char *target, const char *preamble,
                  const struct example *examples, size_t count)
{
    FILE *source = fopen("code.s", "w");
    struct disassembly code = {0};
    struct failure failure;

    fprintf(source, "%s\n.text\n.globl start\n.type start,%%function\nstart: nop\n", preamble);
    /* The goal lies in the middle, so that branches go both ways. */
    for (size_t i = 0; i < count; i++)
        fprintf(source, "%scase%zu: %s\nnop\n", i == count / 2 ? "goal: nop\n" : "", i,
                examples[i].source);
    fputs("end: nop\n", source);
    fclose(source);
    workshop_run("clang --target=%s -nostdlib -static -fuse-ld=lld -Wl,-e,start code.s -o code",
                 target);

    struct binary *binary = workshop_open("code");
    struct symbol all = *workshop_symbol(binary, "start");

    assert_string_equal(binary_instruction_set(binary, all.address)->name, set);
    all.size = workshop_symbol(binary, "end")->address - all.address;
    if (disassembly_add(&code, binary, &all, &failure))
        fail_msg("%s", failure.message);
    for (size_t i = 0; i < count; i++)
        check_example(binary, &code, &examples[i], i);
    disassembly_release(&code);
    binary_close(binary);
}

static void x86(void **state)
{
    static const struct example examples[] = {
        {"jmp goal", JUMP, 0},
        {"jne goal", JUMP, IF},
        {"jrcxz goal", JUMP, IF},
        {"loop goal", JUMP, IF},
        {"call goal", CALL, 0},
        {"call *%rax", CALL, INDIRECT},
        {"call *8(%rip)", CALL, INDIRECT},
        {"jmp *(%rax,%rbx,8)", JUMP, INDIRECT},
        {"notrack jmp *%rax", JUMP, INDIRECT},
        {".byte 0xf2; jmp *%rax", JUMP, INDIRECT},
        {".byte 0xf2; call goal", CALL, 0},
        {".byte 0x3e; jg goal", JUMP, IF},
        {".byte 0x67; call goal", CALL, 0},
        {"ret", RETURN, 0},
        {"ret $8", RETURN, 0},
        {"rep; ret", RETURN, 0},
        {"lea goal(%rip), %rax", PLAIN, 0},
        {"rep movsb", PLAIN, 0},
        {"lock cmpxchg %rax, (%rbx)", PLAIN, 0},
        {"syscall", PLAIN, 0},
        {"vaddps %zmm0, %zmm1, %zmm2", PLAIN, 0},
    };

    (void)state;
    check("x86", "x86_64-linux-gnu", "", examples, ARRAY_SIZE(examples));
}

static void arm64(void **state)
{
    static const struct example examples[] = {
        {"b goal", JUMP, 0},
        {"b.ne goal", JUMP, IF},
        {"cbz x0, goal", JUMP, IF},
        {"cbnz w1, goal", JUMP, IF},
        {"tbnz x0, #3, goal", JUMP, IF},
        {"bl goal", CALL, 0},
        {"blr x3", CALL, INDIRECT},
        {"blraaz x3", CALL, INDIRECT},
        {"br x16", JUMP, INDIRECT},
        {"brab x16, x17", JUMP, INDIRECT},
        {"ret", RETURN, 0},
        {"retaa", RETURN, 0},
        {"brk #1", PLAIN, 0},
        {"bic x0, x1, x2", PLAIN, 0},
        {"bti c", PLAIN, 0},
        {"adr x0, goal", PLAIN, 0},
        {"ldadd x0, x1, [x2]", PLAIN, 0},
        {"ptrue p0.b", PLAIN, 0},
    };

    (void)state;
    check("arm64", "aarch64-linux-gnu -march=armv8.5-a+sve", "", examples, ARRAY_SIZE(examples));
}

static void riscv(void **state)
{
    static const struct example examples[] = {
        {"j goal", JUMP, 0},
        {"c.j goal", JUMP, 0},
        {"beq a0, a1, goal", JUMP, IF},
        {"bgeu a0, a1, goal", JUMP, IF},
        {"c.bnez a0, goal", JUMP, IF},
        {"blez a0, goal", JUMP, IF},
        {"jal goal", CALL, 0},
        {"jal t0, goal", CALL, 0},
        {"jalr a5", CALL, INDIRECT},
        {"jalr ra, 16(a5)", CALL, INDIRECT},
        {"jr a5", JUMP, INDIRECT},
        {"jalr zero, 16(t1)", JUMP, INDIRECT},
        {"ret", RETURN, 0},
        {"ebreak", PLAIN, 0},
        {"bset a0, a1, a2", PLAIN, 0},
        {"fmadd.d fa0, fa1, fa2, fa3", PLAIN, 0},
    };

    (void)state;
    check("RISC-V", "riscv64-linux-gnu -march=rv64gc_zbs -mno-relax", "", examples,
          ARRAY_SIZE(examples));
}

static void powerpc(void **state)
{
    static const struct example examples[] = {
        {"b goal", JUMP, 0},
        {"beq goal", JUMP, IF},
        {"ble 7, goal", JUMP, IF},
        {"bne+ 1, goal", JUMP, IF},
        {"blt- goal", JUMP, IF},
        {"bdnz goal", JUMP, IF},
        {"bdnzt 2, goal", JUMP, IF},
        {"bl goal", CALL, 0},
        {"beql goal", CALL, IF},
        {"bcl 20, 31, goal", JUMP, 0},
        {"bctrl", CALL, INDIRECT},
        {"blrl", CALL, INDIRECT},
        {"beqctrl", CALL, IF | INDIRECT},
        {"bctr", JUMP, INDIRECT},
        {"bnectr", JUMP, IF | INDIRECT},
        {"blr", RETURN, 0},
        {"blelr", RETURN, IF},
        {"beqlr+ 7", RETURN, IF},
        {"bdzlr", RETURN, IF},
        {"bpermd 3, 4, 5", PLAIN, 0},
        {"bcdadd. 1, 2, 3, 0", PLAIN, 0},
        {"mtctr 12", PLAIN, 0},
        {"paddi 3, 4, 5, 0", PLAIN, 0},
    };

    (void)state;
    check("POWER", "powerpc64le-linux-gnu -mcpu=pwr10", ".abiversion 2", examples,
          ARRAY_SIZE(examples));
}

#define MIPS_FLAGS " -fno-pic -mno-abicalls"

static void mips_before_release_6(void **state)
{
    static const struct example examples[] = {
        {"b goal", JUMP, DELAYED},
        {"j goal", JUMP, DELAYED},
        {"beq $4, $5, goal", JUMP, IF | DELAYED},
        {"bnez $4, goal", JUMP, IF | DELAYED},
        {"beql $4, $5, goal", JUMP, IF | DELAYED},
        {"bnel $4, $5, goal", JUMP, IF | DELAYED},
        {"beql $4, $0, goal", JUMP, IF | DELAYED},
        {"bgtzl $4, goal", JUMP, IF | DELAYED},
        {"bltzl $4, goal", JUMP, IF | DELAYED},
        {"bgezl $4, goal", JUMP, IF | DELAYED},
        {"blezl $4, goal", JUMP, IF | DELAYED},
        {"bc1t goal", JUMP, IF | DELAYED},
        {"bc1fl $fcc2, goal", JUMP, IF | DELAYED},
        {"jal goal", CALL, DELAYED},
        {"bal goal", CALL, DELAYED},
        {"bgezal $4, goal", CALL, IF | DELAYED},
        {"bltzall $4, goal", CALL, IF | DELAYED},
        {"jalr $25", CALL, INDIRECT | DELAYED},
        {"jr $25", JUMP, INDIRECT | DELAYED},
        {"jr $ra", RETURN, DELAYED},
        {"jr.hb $ra", RETURN, DELAYED},
        {"break", PLAIN, 0},
        {"daddiu $sp, $sp, -32", PLAIN, 0},
    };

    (void)state;
    check("MIPS", "mips64el-linux-gnuabi64 -march=mips64r2" MIPS_FLAGS, ".set noreorder", examples,
          ARRAY_SIZE(examples));
    check("MIPS", "mips-linux-gnu -march=mips32r2" MIPS_FLAGS, ".set noreorder", examples,
          ARRAY_SIZE(examples) - 1);
}

static void mips_release_6(void **state)
{
    static const struct example examples[] = {
        {"bc goal", JUMP, 0},
        {"beqc $4, $5, goal", JUMP, IF},
        {"bnec $4, $5, goal", JUMP, IF},
        {"bgec $4, $5, goal", JUMP, IF},
        {"bltuc $4, $5, goal", JUMP, IF},
        {"beqzc $4, goal", JUMP, IF},
        {"bnezc $4, goal", JUMP, IF},
        {"blezc $4, goal", JUMP, IF},
        {"bltzc $4, goal", JUMP, IF},
        {"bovc $5, $4, goal", JUMP, IF},
        {"bnvc $5, $4, goal", JUMP, IF},
        {"bne $4, $5, goal", JUMP, IF | DELAYED},
        {"bc1eqz $f0, goal", JUMP, IF | DELAYED},
        {"balc goal", CALL, 0},
        {"bal goal", CALL, DELAYED},
        {"bgtzalc $4, goal", CALL, IF},
        {"blezalc $4, goal", CALL, IF},
        {"beqzalc $4, goal", CALL, IF},
        {"bnezalc $4, goal", CALL, IF},
        {"bgezalc $4, goal", CALL, IF},
        {"bltzalc $4, goal", CALL, IF},
        {"jialc $25, 0", CALL, INDIRECT},
        {"jialc $25, 8", CALL, INDIRECT},
        {"jalr $25", CALL, INDIRECT | DELAYED},
        {"jic $25, 0", JUMP, INDIRECT},
        {"jr $25", JUMP, INDIRECT | DELAYED},
        {"jic $ra, 0", RETURN, 0},
        {"jr $ra", RETURN, DELAYED},
        {"break", PLAIN, 0},
        {"bitswap $4, $5", PLAIN, 0},
    };

    (void)state;
    check("MIPS Release 6", "mipsisa64r6el-linux-gnuabi64" MIPS_FLAGS, ".set noreorder", examples,
          ARRAY_SIZE(examples));
}

static void a_machine_without_a_table_has_no_branches(void **state)
{
    static const struct example examples[] = {{"b goal", PLAIN, 0}, {"blr", PLAIN, 0}};

    (void)state;
    check("generic", "powerpc-linux-gnu", "", examples, ARRAY_SIZE(examples));
}

static void arm(void **state)
{
    static const struct example examples[] = {
        {"b goal", JUMP, 0},
        {"bls goal", JUMP, IF},
        {"ble goal", JUMP, IF},
        {"bl goal", CALL, 0},
        {"blle goal", CALL, IF},
        {"blx r3", CALL, INDIRECT},
        {"blxne r1", CALL, INDIRECT | IF},
        {"bx r2", JUMP, INDIRECT},
        {"bx lr", RETURN, 0},
        {"bxeq lr", RETURN, IF},
        {"mov pc, lr", RETURN, 0},
        {"popeq {r4, pc}", RETURN, IF},
        {"ldmdb r11, {r4, sp, pc}", RETURN, 0},
        {"ldr pc, [sp], #4", RETURN, 0},
        {"addls pc, pc, r0, lsl #2", JUMP, INDIRECT | IF},
        {"ldr pc, [r0, #4]", JUMP, INDIRECT},
        {"pop {r4, lr}", PLAIN, 0},
        {"ldr r0, [pc, #8]", PLAIN, 0},
        {"bic r0, r0, #1", PLAIN, 0},
        {"sdiv r0, r0, r1", PLAIN, 0},
    };

    (void)state;
    check("Arm", "arm-linux-gnueabihf -mcpu=cortex-a15", ".arm", examples, ARRAY_SIZE(examples));
}

static void thumb(void **state)
{
    static const struct example examples[] = {
        {"cbz r0, goal", JUMP, IF},
        {"b goal", JUMP, 0},
        {"b.w goal", JUMP, 0},
        {"blt.w goal", JUMP, IF},
        {"bl goal", CALL, 0},
        {"blx r3", CALL, INDIRECT},
        {"tbb [pc, r0]", JUMP, INDIRECT},
        {"mov pc, r3", JUMP, INDIRECT},
        {"pop {r4, pc}", RETURN, 0},
        {"pop.w {r4-r11, pc}", RETURN, 0},
        {"bx lr", RETURN, 0},
        {"bfi r0, r1, #1, #2", PLAIN, 0},
        {"vadd.f64 d0, d0, d1", PLAIN, 0},
    };

    (void)state;
    check("Thumb", "arm-linux-gnueabihf -mcpu=cortex-a15", ".thumb", examples,
          ARRAY_SIZE(examples));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(x86),
        cmocka_unit_test(arm64),
        cmocka_unit_test(arm),
        cmocka_unit_test(thumb),
        cmocka_unit_test(riscv),
        cmocka_unit_test(powerpc),
        cmocka_unit_test(mips_before_release_6),
        cmocka_unit_test(mips_release_6),
        cmocka_unit_test(a_machine_without_a_table_has_no_branches),
    };

    return cmocka_run_group_tests(tests, workshop_enter, workshop_leave);
}
