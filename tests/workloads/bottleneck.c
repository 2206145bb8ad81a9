/* Work with known answers on the lab's x86 PMU model, where the address of the code selects its
 * profile: fast, memory, branchy or cache. Tasks take the names of their profiles.
 *   bottleneck spin PROFILE MILLIONS        that many instructions
 *   bottleneck mix MILLIONS                 that many in the first three, 10 million at a time
 *   bottleneck nest MILLIONS                as mix, through functions that can be probed
 *   bottleneck weave MILLIONS LENGTH        the same, about LENGTH at a time
 *   bottleneck pingpong A B ROUNDS LENGTH   two processes take turns of LENGTH instructions
 *   bottleneck short COUNT LENGTH           children of each profile, one after another
 *   bottleneck naps PROFILE ROUNDS LENGTH   work, then sleep 200 us
 *   bottleneck freeze MASK                  stop those general counters, as a host may
 *   bottleneck tally                        the model's counts so far
 * The counts are of RDPMC, RDMSR, WRMSR and the PMU's interrupts. pingpong prints them for each
 * switch; with HOLD set it waits that many seconds first, for an observer to attach. */
#include <stdio.h>
#include <stdlib.h>

#ifdef __x86_64__
#include <cpuid.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define TALLY_LEAF 0x4f000000
#define FREEZE_LEAF 0x4f000001
#define PROFILES 4
#define MIXED_PROFILES 3
#define LOOP_LENGTH 50
#define MILLION 1000000

#define FUNCTION(section, name, body)                                                       \
    asm(".pushsection " section ",\"ax\"\n.globl " name "\n.type " name ",@function\n" name \
        ":\n" body "\n.size " name ",.-" name "\n.popsection")
#define NOPS(n) ".rept " #n "\nnop\n.endr\n"
#define REPEAT(body) "1:" body "dec %rdi\njnz 1b\nret"

FUNCTION(".fast", "spin_fast", REPEAT(NOPS(48)));
FUNCTION(".memory", "spin_memory", REPEAT(NOPS(48)));
FUNCTION(".cache", "spin_cache", REPEAT(NOPS(48)));
FUNCTION(".branchy", "leaf", NOPS(7) "ret");
FUNCTION(".branchy", "spin_branchy", REPEAT(NOPS(20) "call leaf\n" NOPS(19)));
/* A probe on the first instruction of a spin would fire in every turn. */
FUNCTION(".fast", "work_fast", "call spin_fast\nret");
FUNCTION(".memory", "work_memory", "call spin_memory\nret");
void work_fast(long loops), work_memory(long loops);

/* The C library's code would run in another profile. */
static inline __attribute__((always_inline)) long call(long number, long a, const void *b, long c)
{
    asm volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory");
    return number;
}

#define PLAYER(name)                                                                          \
    void spin_##name(long loops);                                                             \
    __attribute__((section("." #name))) static void play_##name(int in, int out, long rounds, \
                                                                long loops)                   \
    {                                                                                         \
        for (char byte = 0; rounds--; call(SYS_write, out, &byte, 1)) {                       \
            call(SYS_read, in, &byte, 1);                                                     \
            spin_##name(loops);                                                               \
        }                                                                                     \
    }
PLAYER(fast)
PLAYER(memory)
PLAYER(branchy)
PLAYER(cache)

static const struct profile {
    const char *name;
    void (*spin)(long loops);
    void (*play)(int in, int out, long rounds, long loops);
} profiles[PROFILES] = {{"fast", spin_fast, play_fast},
                        {"memory", spin_memory, play_memory},
                        {"branchy", spin_branchy, play_branchy},
                        {"cache", spin_cache, play_cache}};

struct tally {
    unsigned rdpmc, rdmsr, wrmsr, interrupts;
};

static struct tally ask_model(unsigned leaf, unsigned argument)
{
    struct tally tally;

    __cpuid_count(leaf, argument, tally.rdpmc, tally.rdmsr, tally.wrmsr, tally.interrupts);
    return tally;
}

static void print_tally(struct tally since, double divisor)
{
    struct tally now = ask_model(TALLY_LEAF, 0);

    printf("rdpmc %.2f rdmsr %.2f wrmsr %.2f interrupts %.2f\n",
           (now.rdpmc - since.rdpmc) / divisor, (now.rdmsr - since.rdmsr) / divisor,
           (now.wrmsr - since.wrmsr) / divisor, (now.interrupts - since.interrupts) / divisor);
}

static const struct profile *become(const char *name)
{
    for (int i = 0; i < PROFILES; i++) {
        if (!strcmp(name, profiles[i].name)) {
            prctl(PR_SET_NAME, name);
            return &profiles[i];
        }
    }
    fprintf(stderr, "no profile %s: there are fast, memory, branchy and cache\n", name);
    exit(2);
}

static void spin(char **words)
{
    become(words[0])->spin(atol(words[1]) * MILLION / LOOP_LENGTH);
}

static void mix(char **words)
{
    for (long i = 0; i < MIXED_PROFILES * atol(words[0]) / 10; i++)
        profiles[i % MIXED_PROFILES].spin(10 * MILLION / LOOP_LENGTH);
}

static void nest(char **words)
{
    for (long done = 0; done < atol(words[0]); done += 10) {
        work_fast(10 * MILLION / LOOP_LENGTH);
        work_memory(10 * MILLION / LOOP_LENGTH);
        spin_branchy(10 * MILLION / LOOP_LENGTH);
    }
}

/* The model is exact, so turns of one length could keep step with a sampling period. */
static void weave(char **words)
{
    long loops = atol(words[1]) / LOOP_LENGTH;
    long turns = MIXED_PROFILES * atol(words[0]) * MILLION / atol(words[1]);
    unsigned long state = 1;

    for (long i = 0; i < turns; i++) {
        state = state * 6364136223846793005 + 1;
        profiles[i % MIXED_PROFILES].spin(loops / 2 + (long)(state >> 33) % (loops + 1));
    }
}

static void pingpong(char **words)
{
    int pipes[2][2];
    struct rusage usage;

    if (pipe(pipes[0]) || pipe(pipes[1]))
        exit(1);
    for (int side = 0; side < 2; side++) {
        if (fork())
            continue;
        become(words[side])
            ->play(pipes[side][0], pipes[!side][1], atol(words[2]), atol(words[3]) / LOOP_LENGTH);
        _exit(0);
    }
    sleep(atoi(getenv("HOLD") ?: "0"));

    struct tally before = ask_model(TALLY_LEAF, 0);

    if (write(pipes[0][1], "", 1) != 1)
        exit(1);
    while (wait(NULL) > 0)
        continue;
    getrusage(RUSAGE_CHILDREN, &usage);
    print_tally(before, usage.ru_nvcsw + usage.ru_nivcsw);
}

static void short_children(char **words)
{
    long count = atol(words[0]), loops = atol(words[1]) / LOOP_LENGTH;

    for (long i = 0; i < count; i++, wait(NULL)) {
        if (call(SYS_fork, 0, NULL, 0))
            continue;
        call(SYS_prctl, PR_SET_NAME, profiles[i % MIXED_PROFILES].name, 0);
        profiles[i % MIXED_PROFILES].spin(loops);
        call(SYS_exit, 0, NULL, 0);
    }
}

static void naps(char **words)
{
    const struct profile *profile = become(words[0]);
    long rounds = atol(words[1]), loops = atol(words[2]) / LOOP_LENGTH;

    for (long i = 0; i < rounds; i++, usleep(200))
        profile->spin(loops);
}

static void freeze(char **words)
{
    ask_model(FREEZE_LEAF, strtoul(words[0], NULL, 0));
}

static void tally(char **words)
{
    (void)words;
    print_tally((struct tally){0}, 1);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int words;
        void (*run)(char **words);
    } modes[] = {{"spin", 2, spin},         {"mix", 1, mix},
                 {"pingpong", 4, pingpong}, {"short", 2, short_children},
                 {"naps", 3, naps},         {"freeze", 1, freeze},
                 {"tally", 0, tally},       {"weave", 2, weave},
                 {"nest", 1, nest}};

    for (size_t i = 0; i < sizeof(modes) / sizeof(*modes); i++) {
        if (argc == 2 + modes[i].words && !strcmp(argv[1], modes[i].name)) {
            modes[i].run(argv + 2);
            return 0;
        }
    }
    fputs("usage: see the top of bottleneck.c\n", stderr);
    return 2;
}
#else
int main(void)
{
    fputs("bottleneck runs only on x86-64\n", stderr);
    return 2;
}
#endif
