/* Finds the instructions by which a function is left. The kernel's own return probes replace the
 * return address on the stack, which breaks exceptions and any runtime that walks its stack.
 *
 * A probe in the middle of an instruction, or in data, would harm the program. So a function is
 * refused unless all of it decodes, and each of its jumps lands on an instruction. */
#include "symbol/probe/probe.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "arch/decode.h"
#include "base/memory.h"
#include "symbol/elf_file.h"

#define MAX_CODE_BYTES (16 << 20)
#define MAX_FOLLOWED 64 /* functions that tail calls lead to */
/* The kernel takes tens of milliseconds to remove each probe. */
#define MAX_EXITS 128
#define MAX_LANDINGS 32
#define SCAN_BYTES (1 << 20)
#define LONGEST_INSTRUCTION 16

struct step {
    uint64_t address;
    struct decoded decoded;
};

struct body {
    struct step *steps;
    size_t count, capacity;
};

struct exit_search {
    struct probe_list *probes;
    struct binary *binary;
    decoder decode;
    uint64_t start;
    const struct symbol *followed[MAX_FOLLOWED];
    size_t followed_count;
    bool has_indirect_jump;
    const char *obstacle;
};

static decoder decoder_of(const struct binary *binary)
{
    return decoder_for(binary_elf_file(binary)->header.e_machine);
}

static bool read_code(const struct binary *binary, uint64_t address, uint8_t *code, size_t size)
{
    uint64_t offset;

    return binary_offset_of(binary, address, &offset) &&
           pread(binary_fd(binary), code, size, (off_t)offset) == (ssize_t)size;
}

static bool decode_at(const struct binary *binary, uint64_t address, struct decoded *decoded)
{
    uint8_t code[LONGEST_INSTRUCTION];

    return decoder_of(binary) && read_code(binary, address, code, sizeof(code)) &&
           decoder_of(binary)(code, sizeof(code), address, decoded);
}

bool probe_is_emulated(const struct binary *binary, uint64_t address)
{
    struct decoded decoded;

    return decode_at(binary, address, &decoded) && decoded.is_emulated;
}

static bool is_in_section(const struct binary *binary, uint64_t address, uint64_t flag)
{
    Elf_Scn *section = NULL;
    GElf_Shdr header;
    const char *name;

    while ((section = elf_file_next_section(binary_elf_file(binary), section, &header, &name)))
        if (header.sh_flags & flag && address - header.sh_addr < header.sh_size)
            return true;
    return false;
}

const char *probe_danger(const struct binary *binary, const struct probe *probe, bool is_usdt)
{
    struct decoded decoded = {.is_nop = true};

    if (!is_in_section(binary, probe->address, SHF_EXECINSTR))
        return "it isn't in the file's code";
    if (decoder_of(binary) && !decode_at(binary, probe->address, &decoded))
        return "bpfpmu doesn't know that instruction";
    if (is_usdt && (!decoded.is_nop ||
                    (probe->semaphore && !is_in_section(binary, probe->semaphore, SHF_WRITE))))
        return "the USDT probe's note doesn't fit the code";
    return decoded.is_misread ? "Linux can run a vector instruction wrongly under a probe" : NULL;
}

static int by_address(const void *address, const void *step)
{
    return ORDER(*(const uint64_t *)address, ((const struct step *)step)->address);
}

static bool has_step_at(const struct body *body, uint64_t address)
{
    return body->count &&
           bsearch(&address, body->steps, body->count, sizeof(*body->steps), by_address);
}

static bool is_direct(const struct decoded *decoded, enum instruction_kind kind)
{
    return decoded->class.kind == kind && !(decoded->class.traits & BRANCH_INDIRECT);
}

static bool holds(const struct symbol *symbol, uint64_t address)
{
    return address - symbol->address < symbol->size;
}

/* glibc's locks for x86 jump over the LOCK prefix where there is one thread. */
static bool is_all_code(const struct body *body, const struct symbol *symbol, const uint8_t *code)
{
    for (const struct step *step = body->steps; step < body->steps + body->count; step++) {
        uint64_t target = step->decoded.target;

        if (step->decoded.literal && holds(symbol, step->decoded.literal))
            return false;
        if (is_direct(&step->decoded, INSTRUCTION_JUMP) && holds(symbol, target) &&
            !has_step_at(body, target) &&
            !(has_step_at(body, target - 1) && code[target - 1 - symbol->address] == 0xf0))
            return false;
    }
    return true;
}

/* Empty if the code can't be trusted to be what it decodes as. */
static struct body read_body(const struct binary *binary, const struct symbol *symbol)
{
    size_t size = symbol->size <= MAX_CODE_BYTES ? symbol->size : 0, at = 0;
    uint8_t *code = memory_new(size + 1, 1);
    bool sound = read_code(binary, symbol->address, code, size);
    struct body body = {0};
    struct decoded decoded;

    while (sound && at < size &&
           (sound = decoder_of(binary)(code + at, size - at, symbol->address + at, &decoded))) {
        *memory_append(body.steps, body.count, body.capacity) =
            (struct step){symbol->address + at, decoded};
        at += decoded.length;
    }
    if (!sound || !is_all_code(&body, symbol, code))
        body.count = 0;
    free(code);
    return body;
}

bool probe_may_be_data(const struct binary *binary, const struct symbol *symbol)
{
    struct body body = decoder_of(binary) ? read_body(binary, symbol) : (struct body){.count = 1};

    free(body.steps);
    return !body.count;
}

static void follow(struct exit_search *search, const struct symbol *symbol)
{
    for (size_t i = 0; i < search->followed_count; i++)
        if (search->followed[i]->address == symbol->address)
            return;
    if (search->followed_count == MAX_FOLLOWED)
        search->obstacle = "its tail calls lead to too many functions";
    else
        search->followed[search->followed_count++] = symbol;
}

static void take_jump(struct exit_search *search, const struct step *step,
                      const struct symbol *from)
{
    const struct decoded *jump = &step->decoded;

    search->probes->loops_to_start |= jump->target == search->start;
    if (holds(from, jump->target))
        return;
    const struct symbol *to = binary_symbol_at(search->binary, jump->target);

    if (to && !binary_is_in_plt(search->binary, jump->target))
        follow(search, to);
    else /* A probe on a conditional jump would fire when it isn't taken, too. */
        probe_list_add(
            search->probes,
            (struct probe){PROBE_LEAVE,
                           jump->class.traits & BRANCH_CONDITIONAL ? jump->target : step->address,
                           0});
}

static void take_function(struct exit_search *search, const struct symbol *symbol)
{
    struct body body = read_body(search->binary, symbol);

    if (!body.count)
        search->obstacle = "it has data among its code, or instructions that bpfpmu doesn't know";
    for (size_t i = 0; i < body.count; i++) {
        const struct step *step = &body.steps[i];
        struct instruction_class class = step->decoded.class;

        if (class.kind == INSTRUCTION_RETURN && class.traits & BRANCH_CONDITIONAL)
            search->obstacle = "it has a conditional return";
        else if (class.kind == INSTRUCTION_RETURN)
            probe_list_add(search->probes, (struct probe){PROBE_END, step->address, 0});
        else if (is_direct(&step->decoded, INSTRUCTION_JUMP))
            take_jump(search, step, symbol);
        else if (step->decoded.leaves_by_slot)
            probe_list_add(search->probes, (struct probe){PROBE_LEAVE, step->address, 0});
        else
            search->has_indirect_jump |= class.kind == INSTRUCTION_JUMP;
    }
    free(body.steps);
}

/* The bytes at `call` look like one. Only decoding the whole caller shows that they are. */
static void add_landing(struct exit_search *search, uint64_t call, uint64_t landing)
{
    const struct symbol *caller = binary_symbol_at(search->binary, call);
    struct body body = caller ? read_body(search->binary, caller) : (struct body){0};
    struct probe probe = {PROBE_LANDING, landing, 0};

    if (has_step_at(&body, call) && has_step_at(&body, landing) &&
        !probe_danger(search->binary, &probe, false))
        probe_list_add(search->probes, probe);
    free(body.steps);
}

static bool wants_landings(const struct exit_search *search)
{
    return probe_list_count(search->probes, PROBE_LANDING) < MAX_LANDINGS;
}

static void find_landings(struct exit_search *search, const struct segment *segment)
{
    uint8_t *code = memory_new(SCAN_BYTES + LONGEST_INSTRUCTION, 1);
    struct decoded call;

    for (uint64_t done = 0; done < segment->size && wants_landings(search); done += SCAN_BYTES) {
        uint64_t address = segment->address + done, left = segment->size - done;
        size_t size =
            left < SCAN_BYTES + LONGEST_INSTRUCTION ? left : SCAN_BYTES + LONGEST_INSTRUCTION;

        if (!read_code(search->binary, address, code, size))
            break;
        for (size_t at = 0; at < size && at < SCAN_BYTES; at++)
            if (search->decode(code + at, size - at, address + at, &call) &&
                is_direct(&call, INSTRUCTION_CALL) && call.target == search->start &&
                wants_landings(search))
                add_landing(search, address + at, address + at + call.length);
    }
    free(code);
}

int probe_add_exits(struct probe_list *probes, struct probed_file file, const char *name,
                    struct failure *failure)
{
    struct exit_search search = {probes, file.binary, decoder_of(file.binary),
                                 .start = probes->items[0].address};
    const struct symbol *symbol = binary_symbol_at(file.binary, search.start);
    size_t segment_count;
    const struct segment *segments = binary_segments(file.binary, &segment_count);

    if (!search.decode || !symbol)
        search.obstacle = "bpfpmu can't decode this architecture's code";
    else
        follow(&search, symbol);
    for (size_t i = 0; !search.obstacle && i < search.followed_count; i++)
        take_function(&search, search.followed[i]);
    if (!search.obstacle && probes->count > MAX_EXITS)
        search.obstacle = "it has too many ways out";
    for (size_t i = 0; !search.obstacle && i < probes->count; i++)
        if (probe_danger(file.binary, &probes->items[i], false))
            search.obstacle = "one of its jumps leads where no probe can go";
    if (search.obstacle)
        return fail(failure, EOPNOTSUPP,
                    "can't probe the returns of %s safely: %s; probe a caller, or use --between",
                    name, search.obstacle);
    if (search.has_indirect_jump || probe_list_count(probes, PROBE_LEAVE))
        for (size_t i = 0; i < segment_count; i++)
            if (segments[i].executable)
                find_landings(&search, &segments[i]);
    if (probes->count == 1)
        return fail(failure, EOPNOTSUPP,
                    "%s has no return to probe, so no call of it would end; use --between", name);
    return 0;
}
