#include "symbol/disassembly.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"

#define OBJDUMP "llvm-objdump"

struct parser {
    struct disassembly *disassembly;
    const struct instruction_set *set;
    uint64_t next, end; /* where the next instruction may be */
    char complaint[256];
};

/* Newer releases fetch from the servers that this variable names. */
static char **offline_environment(void)
{
    size_t count = 0, kept = 0;

    while (environ[count])
        count++;
    char **variables = memory_new(count + 1, sizeof(*variables));
    for (size_t i = 0; i < count; i++)
        if (strncmp(environ[i], "DEBUGINFOD_URLS=", strlen("DEBUGINFOD_URLS=")) != 0)
            variables[kept++] = environ[i];
    return variables;
}

/* It reads our own descriptor, so the file can't be swapped after its build ID was checked. Returns
 * a positive errno, as posix_spawn does. */
static int spawn_objdump(pid_t *pid, const struct parser *parser, int binary, int output)
{
    char start[48], stop[48];
    const char *argv[] = {OBJDUMP,
                          "--disassemble",
                          "--disassemble-zeroes",
                          "--no-show-raw-insn",
                          start,
                          stop,
                          "/proc/self/fd/0",
                          parser->set->objdump_option,
                          NULL};
    char **variables = offline_environment();
    posix_spawn_file_actions_t actions;

    snprintf(start, sizeof(start), "--start-address=0x%" PRIx64, parser->next);
    snprintf(stop, sizeof(stop), "--stop-address=0x%" PRIx64, parser->end);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, binary, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    int error = posix_spawnp(pid, OBJDUMP, &actions, NULL, (char **)argv, variables);
    posix_spawn_file_actions_destroy(&actions);
    free(variables);
    return error;
}

/* From a remark such as "# 0x4030 <total>". A label with an offset is only the nearest symbol. */
static char *variable_of(const char *text, const char *comment)
{
    const char *remark = comment ? strstr(text, comment) : NULL;
    const char *label = remark ? strchr(remark, '<') : NULL;
    size_t length = label ? strcspn(label, "+>") : 0;

    return label && label[length] == '>' ? memory_check(strndup(label + 1, length - 1)) : NULL;
}

/* Drops remarks and the "<label>" after an address, which on MIPS is often false. */
static char *tidy(char *text, const char *comment)
{
    char *remark = comment ? strstr(text, comment) : NULL, *out = text;

    if (remark)
        *remark = '\0';
    for (const char *in = text_trim(text); *in; in++) {
        if (*in == '<' && out > text)
            break;
        if (!isspace((unsigned char)*in))
            *out++ = *in;
        else if (!isspace((unsigned char)in[1]))
            *out++ = ' ';
    }
    *out = '\0';
    return text_trim(text);
}

/* A direct branch has its target as its last operand. */
static void take_target(struct instruction *instruction, const struct instruction_set *set)
{
    enum instruction_kind kind = instruction->class.kind;
    char *operand = strrchr(instruction->text, ' '), *end = operand;

    if ((kind != INSTRUCTION_JUMP && kind != INSTRUCTION_CALL) ||
        (instruction->class.traits & BRANCH_INDIRECT) || !operand)
        return;
    if (!strncmp(operand, " 0x", 3))
        instruction->target = strtoull(operand, &end, 16);
    else if (set->decimal_target)
        instruction->target = set->decimal_target(instruction->text, instruction->address,
                                                  strtoll(operand, &end, 10));
    instruction->has_target = !*end;
    if (instruction->has_target)
        *operand = '\0';
}

/* "    1139:      \tjne\t0x1130 <main+0x10>" */
static void parse_line(struct parser *parser, char *line)
{
    struct disassembly *all = parser->disassembly;
    const char *complaint = strstr(line, "error: ");
    char *rest;
    uint64_t address = strtoull(line, &rest, 16);

    if (rest == line || *rest != ':') {
        if (complaint)
            snprintf(parser->complaint, sizeof(parser->complaint), "%s", complaint);
        return;
    }
    if (address < parser->next || address >= parser->end)
        return;
    parser->next = address + 1;
    struct instruction instruction = {
        .address = address,
        .variable = variable_of(rest, parser->set->comment),
        .in_delay_slot =
            all->count && (all->instructions[all->count - 1].class.traits & BRANCH_DELAY_SLOT),
    };
    instruction.text = memory_strdup(tidy(rest + 1, parser->set->comment));
    instruction.class = instruction_classify(parser->set, instruction.text);
    take_target(&instruction, parser->set);
    *memory_append(all->instructions, all->count, all->capacity) = instruction;
}

/* Takes `fd`. */
static void parse_output(struct parser *parser, int fd)
{
    FILE *output = memory_check(fdopen(fd, "r"));
    size_t capacity = 0;
    char *line = NULL;

    while (getline(&line, &capacity, output) > 0)
        parse_line(parser, line);
    free(line);
    fclose(output);
}

int disassembly_add(struct disassembly *disassembly, const struct binary *binary,
                    const struct symbol *symbol, struct failure *failure)
{
    struct parser parser = {disassembly, binary_instruction_set(binary, symbol->address),
                            symbol->address, symbol->address + symbol->size,
                            "it found no code there"};
    int ends[2], status = 0;
    pid_t pid;

    if (symbol->size > DISASSEMBLY_MAX_BYTES)
        return fail(failure, EFBIG, "%s is too long to annotate: the limit is %d MiB of code",
                    symbol->name, DISASSEMBLY_MAX_BYTES >> 20);
    if (pipe2(ends, O_CLOEXEC))
        return fail(failure, errno, "can't run " OBJDUMP ": %s", strerror(errno));
    int error = spawn_objdump(&pid, &parser, binary_fd(binary), ends[1]);
    close(ends[1]);
    parse_output(&parser, ends[0]);
    if (error)
        return fail(failure, error, "can't run " OBJDUMP ": %s; install LLVM (the package llvm)",
                    strerror(error));
    TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    if (status || parser.next == symbol->address)
        return fail(failure, EIO, OBJDUMP " can't disassemble %s: %s", symbol->name,
                    WIFSIGNALED(status) ? strsignal(WTERMSIG(status))
                                        : text_trim(parser.complaint));
    return 0;
}

void disassembly_release(struct disassembly *disassembly)
{
    for (size_t i = 0; i < disassembly->count; i++) {
        free(disassembly->instructions[i].text);
        free(disassembly->instructions[i].variable);
    }
    free(disassembly->instructions);
    *disassembly = (struct disassembly){0};
}

size_t disassembly_count_up_to(const struct disassembly *disassembly, uint64_t address)
{
    size_t low = 0, high = disassembly->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (disassembly->instructions[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
