/* frames MS [-w] SHAPE...: spends that much CPU time under each shape of stack in turn, without
 * frame pointers. With -w it first runs them until they no longer wake its parent, which is bpfpmu,
 * and then keeps the parent stopped: only the kernel can then unwind. */
#include <alloca.h>
#include <err.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

#define STEPS 200000
#define KEEP(pointer) __asm__ volatile("" ::"r"(pointer) : "memory")

extern char __start_pattern[], __stop_pattern[];
static volatile sig_atomic_t signalled;
static volatile size_t variable_size = 1000;

static NAMED void spin(void)
{
    burn(STEPS);
}

static NAMED void with_leaf(void)
{
    spin();
}

static NAMED void with_alloca(void)
{
    KEEP(alloca(variable_size));
    spin();
}

static NAMED void with_alignment(void)
{
    _Alignas(128) char aligned[128];

    KEEP(aligned);
    KEEP(alloca(variable_size));
    spin();
}

/* Most of it is never touched, and so can't be copied. */
static NAMED void with_large_frame(void)
{
    char large[40000];

    KEEP(large);
    spin();
}

static NAMED void with_huge_frame(void)
{
    char huge[200000];

    KEEP(huge);
    spin();
}

static NAMED void handler(int number)
{
    for (int i = 0; i < 5; i++)
        spin();
    signalled = number;
}

static NAMED void await_signal(void)
{
    while (!signalled)
        continue;
}

static inline __attribute__((always_inline)) void be_interrupted(int flags)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
    signalled = 0;
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 500}, NULL);
    await_signal();
}

static NAMED void with_signal(void)
{
    be_interrupted(0);
}

static NAMED void with_signal_stack(void)
{
    static char stack[1 << 17];

    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof(stack)}, NULL);
    be_interrupted(SA_ONSTACK);
}

static NAMED void with_plt(void)
{
    for (int i = 0; i < STEPS / 10; i++)
        KEEP(labs(i));
}

static NAMED void with_vdso(void)
{
    for (int i = 0; i < STEPS / 100; i++)
        clock_gettime(CLOCK_MONOTONIC, &(struct timespec){0});
}

static NAMED void with_system_call(void)
{
    for (int i = 0; i < STEPS / 1000; i++)
        getppid();
}

static NAMED void with_vfork(void)
{
    if (!vfork())
        _exit(0);
    wait(NULL);
}

static NAMED int compare(const void *a, const void *b)
{
    spin();
    return a < b;
}

static NAMED void with_callback(void)
{
    qsort((int[2]){0}, 2, sizeof(int), compare);
}

static NAMED void *in_thread(void *unused)
{
    for (int i = 0; i < 10; i++)
        spin();
    return unused;
}

static NAMED void with_thread(void)
{
    pthread_t thread;

    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
}

static void *nothing(void *unused)
{
    return unused;
}

static NAMED void with_clone(void)
{
    pthread_t thread;

    pthread_create(&thread, NULL, nothing, NULL);
    pthread_join(thread, NULL);
}

static __attribute__((section("pattern"), used, optimize("no-omit-frame-pointer"))) void
model(void (*function)(void))
{
    function();
    KEEP(0);
}

static NAMED void with_made_code(void)
{
    static char *code;
    size_t size = __stop_pattern - __start_pattern;

    if (!code) {
        code = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        memcpy(code, __start_pattern, size);
        __builtin___clear_cache(code, code + size);
        mprotect(code, size, PROT_READ | PROT_EXEC);
    }
    ((void (*)(void (*)(void)))code)(spin);
}

static NAMED void recurse(int depth)
{
    if (depth)
        recurse(depth - 1);
    else
        spin();
}

static NAMED void with_depth(void)
{
    recurse(200);
}

static NAMED void with_excess_depth(void)
{
    recurse(300);
}

#define SHAPE(name)        \
    {                      \
#name, with_##name \
    }

static const struct {
    const char *name;
    void (*run)(void);
} shapes[] = {SHAPE(leaf),        SHAPE(alloca),      SHAPE(alignment),    SHAPE(large_frame),
              SHAPE(huge_frame),  SHAPE(signal),      SHAPE(signal_stack), SHAPE(plt),
              SHAPE(vdso),        SHAPE(system_call), SHAPE(vfork),        SHAPE(callback),
              SHAPE(thread),      SHAPE(clone),       SHAPE(made_code),    SHAPE(depth),
              SHAPE(excess_depth)};

static inline __attribute__((always_inline)) void run_shapes(char **names, long ms)
{
    for (; *names; names++) {
        size_t i = 0;

        while (strcmp(shapes[i].name, *names))
            if (++i == sizeof(shapes) / sizeof(*shapes))
                errx(2, "no shape %s", *names);
        /* A guest's clock jumps while its emulator waits, and a jump gives only one sample. */
        for (long spent = 0, now = cpu_ms(), before; spent < ms; spent += MIN(now - before, 3)) {
            shapes[i].run();
            before = now;
            now = cpu_ms();
        }
    }
}

/* How often the parent has run, or -1 unless it is waiting for work. */
static long parent_runs(void)
{
    char path[64], text[4096] = "";
    long runs = -1;

    snprintf(path, sizeof(path), "/proc/%d/status", getppid());
    FILE *file = fopen(path, "r");

    if (!file || !fread(text, 1, sizeof(text) - 1, file))
        err(1, "can't read %s", path);
    fclose(file);
    if (strstr(text, "(sleeping)"))
        sscanf(strstr(text, "\nvoluntary_ctxt_switches:"), "%*s %ld", &runs);
    return runs;
}

static NAMED void warm_up(char **names, long ms)
{
    for (long before = -1; before < 0 || parent_runs() != before;) {
        before = parent_runs();
        run_shapes(names, ms);
    }
}

static NAMED void measure(char **names, long ms)
{
    run_shapes(names, ms);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(2, "usage: frames MS [-w] SHAPE...");
    bool warm = !strcmp(argv[2], "-w");

    if (warm) {
        warm_up(argv + 3, atol(argv[1]));
        kill(getppid(), SIGSTOP);
    }
    measure(argv + 2 + warm, atol(argv[1]));
    if (warm)
        kill(getppid(), SIGCONT);
    return 0;
}
