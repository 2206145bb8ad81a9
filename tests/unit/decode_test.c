/* The decoders that find a function's returns, beside llvm-objdump on whole C libraries. */
#include "arch/decode.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "symbol/disassembly.h"
#include "symbol/elf_file.h"
#include "workshop.h"

#define LEAST_INSTRUCTIONS 100000

/* The decoder joins RISC-V's two instructions of a far branch. The other two never leave their
 * function: the start of a transaction, and the call by which POWER's code finds its address. */
static bool differs_on_purpose(const struct instruction *known, const struct decoded *decoded,
                               unsigned machine)
{
    return (machine == EM_RISCV && decoded->length == 8) || !strncmp(known->text, "xbegin", 6) ||
           !strncmp(known->text, "bcl 20, 31", 10);
}

static void assert_agrees(const struct instruction *known, const struct decoded *decoded)
{
    bool is_direct = known->has_target && !(decoded->class.traits & BRANCH_INDIRECT);

    if (decoded->length != known[1].address - known->address ||
        decoded->class.kind != known->class.kind || decoded->class.traits != known->class.traits ||
        (is_direct && decoded->target != known->target)) {
        print_error("at 0x%lx: %s has length %zu, kind %d, traits %u and target 0x%lx\n",
                    known->address, known->text, decoded->length, decoded->class.kind,
                    decoded->class.traits, decoded->target);
        assert_true(false);
    }
}

static void agrees_with_the_disassembler(void **state)
{
    struct disassembly all = {0};
    struct binary *binary;
    struct failure failure;
    GElf_Shdr text;
    size_t compared = 0;

    if (binary_open(&binary, *state, -1, &failure)) {
        print_message("%s; it comes with that architecture's compiler\n", failure.message);
        skip();
    }
    const struct elf_file *file = binary_elf_file(binary);

    assert_non_null(elf_file_section_named(file, ".text", &text));
    uint8_t *code = elf_file_copy_section(file, &text);

    assert_int_equal(disassembly_add(&all, binary,
                                     &(struct symbol){text.sh_addr, text.sh_size, ".text", NULL},
                                     &failure),
                     0);
    for (const struct instruction *known = all.instructions;
         known + 1 < all.instructions + all.count; known++) {
        size_t at = known->address - text.sh_addr;
        struct decoded decoded;

        /* It prints x86's LOCK prefix as an instruction of its own. */
        if (strstr(known->text, "unknown") || !strcmp(known->text, "lock"))
            continue;
        assert_true(decoder_for(file->header.e_machine)(code + at, text.sh_size - at,
                                                        known->address, &decoded));
        if (!differs_on_purpose(known, &decoded, file->header.e_machine))
            assert_agrees(known, &decoded);
        compared++;
    }
    assert_true(compared > LEAST_INSTRUCTIONS);
    disassembly_release(&all);
    binary_close(binary);
    free(code);
}

static void a_far_jump_on_risc_v_is_one_direct_jump(void **state)
{
    static const uint8_t tail[] = {0x17, 0x13, 0,    0,
                                   0x67, 0,    0x03, 0xff}; /* auipc t1, 1; jr -16(t1) */
    struct decoded decoded;

    (void)state;
    assert_true(riscv_decode(tail, sizeof(tail), 0x5000, &decoded));
    assert_int_equal(decoded.class.kind, INSTRUCTION_JUMP);
    assert_int_equal(decoded.class.traits, 0);
    assert_int_equal(decoded.target, 0x5ff0);
}

static void a_load_of_a_constant_on_arm64_gives_its_address(void **state)
{
    static const uint8_t load[] = {0x40, 0, 0, 0x18}; /* ldr w0, . + 8 */
    struct decoded decoded;

    (void)state;
    assert_true(arm64_decode(load, sizeof(load), 0x5000, &decoded));
    assert_int_equal(decoded.literal, 0x5008);
}

static void no_bytes_make_a_decoder_pass_their_end(void **state)
{
    static const decoder decoders[] = {x86_decode, arm64_decode, riscv_decode, powerpc_decode};
    struct decoded decoded;

    (void)state;
    srandom(1);
    for (int round = 0; round < 200000; round++) {
        size_t size = 1 + random() % 20;
        uint8_t *code = malloc(size);

        for (size_t i = 0; i < size; i++)
            code[i] = random() % 4 ? random() : 0x66;
        if (decoders[round % 4](code, size, 0, &decoded))
            assert_in_range(decoded.length, 1, size);
        free(code);
    }
}

#define LIBRARY(path)                                                   \
    {                                                                   \
        "decodes " path, agrees_with_the_disassembler, NULL, NULL, path \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        LIBRARY("/usr/lib/x86_64-linux-gnu/libc.so.6"),
        LIBRARY("/usr/aarch64-linux-gnu/lib/libc.so.6"),
        LIBRARY("/usr/riscv64-linux-gnu/lib/libc.so.6"),
        LIBRARY("/usr/powerpc64le-linux-gnu/lib/libc.so.6"),
        cmocka_unit_test(a_far_jump_on_risc_v_is_one_direct_jump),
        cmocka_unit_test(a_load_of_a_constant_on_arm64_gives_its_address),
        cmocka_unit_test(no_bytes_make_a_decoder_pass_their_end),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
