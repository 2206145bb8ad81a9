/* Where tasks spent their time: samples, stacks and branch records, over one interval or many.
 *
 * A profile has a table for each type of item (binary, function, location and so on). It owns the
 * items and holds each once, so equal items of one profile are the same pointer. `index` is an
 * item's place in its table. Names are untrusted but valid UTF-8; a thread's are raw bytes. */
#pragma once

#include "model/name_gap.h"
#include "model/row.h"

#define PROFILE_MAX_DEPTH 256        /* frames in a stack */
#define PROFILE_MAX_SHOWN_DEPTH 1024 /* the same, once inlined calls are added */
#define PROFILE_MAX_EVENTS 8         /* that are sampled together */
#define PROFILE_EVENT_SIZE 128
#define PROFILE_MAX_NAME 4096 /* bytes; a longer name or path is cut */
#define PROFILE_UNKNOWN "[unknown]"
#define PROFILE_ANONYMOUS "[anon]"
#define PROFILE_OFF_CPU "off-cpu"        /* the event of a profile that is made from sleeps */
#define PROFILE_UNKNOWN_AT "[unknown 0x" /* then where a nameless function starts, and "]" */
#define PROFILE_NO_COUNTER                                                                      \
    "no counter is free for sampling, so the samples are of cpu-clock, which misses code that " \
    "runs with interrupts off"

enum binary_type {
    BINARY_FILE,      /* an ELF file, or "[vdso]" */
    BINARY_KERNEL,    /* "[kernel]", or a module's name in brackets */
    BINARY_ANONYMOUS, /* "[anon]" for code made at run time, or PROFILE_UNKNOWN */
};

#define BINARY_TYPES 3
extern const char *const binary_type_names[BINARY_TYPES];

struct profile_binary {
    uint32_t index;
    enum binary_type type;
    const char *path;     /* as its process saw it */
    const char *build_id; /* lower-case hex; "" if the binary has none */
};

/* What tells a function from others in its binary. All but `plain` may be unknown: "" or 0. */
struct function_identity {
    const char *plain;      /* demangled; PROFILE_UNKNOWN for all of a binary's unnamed code */
    const char *parameters; /* of C++, with what follows them: "(int) const" */
    const char *source;     /* the file of a static function */
    uint64_t start;         /* its address, as a location has it */
    /* It stands for a function's copies inside others, and is in no recording. It has no start, so
     * `source` says where it is defined, as in "list.h:12". */
    bool inlined;
};

/* How much of its identity a function's name spells out. */
enum name_detail {
    DETAIL_PLAIN,      /* parse */
    DETAIL_PARAMETERS, /* parse(int) */
    DETAIL_SOURCE,     /* parse(int) [json.cc] */
    DETAIL_START,      /* parse(int) [json.cc 0x11a0] */
};

/* `name` has the least detail that no other function of the binary shares in this profile, so it
 * may lengthen as functions are added. */
struct profile_function {
    uint32_t index;
    enum name_detail detail;
    const struct profile_binary *binary;
    const char *name;
    struct function_identity identity;
};

/* In a BINARY_FILE, `offset` is in the file and `address` is the linker's, as in a disassembly (the
 * offset, if the file couldn't be read). Elsewhere both are the address at run time. */
struct profile_location {
    uint32_t index;
    const struct profile_function *function;
    uint64_t offset, address;
};

/* A frame and all its callers. Without -g a stack has one frame. A caller's location is one byte
 * before the return address, and so inside the call. */
struct profile_stack {
    uint32_t index;
    uint32_t depth;
    const struct profile_location *location;
    const struct profile_stack *caller; /* NULL for the outermost */
};

/* Whether a stack reaches its thread's first function. One that is known not to has a mark, "[cut]"
 * or "[broken]", as its outermost function, so that every view shows it. */
enum stack_ending {
    ENDING_UNKNOWN, /* as with frame pointers alone */
    ENDING_WHOLE,
    ENDING_CUT,    /* at a limit of bpfpmu's */
    ENDING_BROKEN, /* at code whose caller can't be found */
    ENDINGS
};

/* A thread appears once for each image, name and cgroup that the thread had. Of `who`, ppid,
 * last_cpu, started and ended are 0. */
struct profile_thread {
    uint32_t index;
    struct identity who;
};

struct event_weight {
    uint64_t samples, period;
};

/* `samples` and `period` are of the first sampled event, and may be 0 where another's aren't. */
struct profile_weight {
    uint64_t samples;
    uint64_t period;               /* events that the samples stand for; the basis of shares */
    uint64_t cycles, instructions; /* sampled too, or else since the previous sample; or 0 */
    struct event_weight others[PROFILE_MAX_EVENTS - 1];
};

struct profile_sample {
    uint32_t index;
    const struct profile_thread *thread;
    const struct profile_stack *stack;
    struct profile_weight weight;
};

enum waker_kind {
    WAKER_UNKNOWN,
    WAKER_NONE, /* the sleep was still going on */
    WAKER_TASK,
    WAKER_OUTSIDE, /* a task outside the PID namespace */
    WAKER_TIMER,
    WAKER_INTERRUPT,
    WAKER_KINDS,
};

extern const char *const waker_kind_names[WAKER_KINDS];

struct profile_waker {
    enum waker_kind kind;
    int pid;          /* of a task; else 0 */
    const char *comm; /* of its thread; else "" */
};

struct sleep_amounts {
    uint64_t ns;
    uint64_t count;      /* of those that ended */
    uint64_t variance;   /* of the time, in square microseconds, where short sleeps were sampled */
    uint64_t earlier_ns; /* of those that ended, what earlier intervals hold with no waker */
};

/* The time that one thread was off the CPU with one stack, until one waker. */
struct profile_sleep {
    uint32_t index;
    bool is_blocked;
    const struct profile_thread *thread;
    const struct profile_stack *stack;
    struct profile_waker waker;
    struct sleep_amounts amounts;
};

struct profile_outcomes {
    uint64_t count;
    uint64_t mispredicts, predicted; /* the hardware may say neither */
    uint64_t cycles, timed;          /* since the previous branch, summed over `timed` records */
};

/* A branch that was taken. */
struct profile_branch {
    uint32_t index;
    const struct profile_thread *thread;
    const struct profile_location *from, *to;
    struct profile_outcomes outcomes;
};

/* Code run straight through, from a branch's target to the next taken branch, both included. */
struct profile_range {
    uint32_t index;
    const struct profile_thread *thread;
    const struct profile_location *start, *end; /* in one binary */
    uint64_t count;
};

/* Why a process's run-time code lacks names; or, with a PID of 0, the kernel's. */
struct profile_gap {
    uint32_t index;
    int pid;
    enum name_gap cause;
};

/* A name for run-time code that had none when earlier profiles were made. Only a live source gives
 * these: a recording has applied them to those profiles. */
struct profile_late_name {
    uint32_t index;
    int pid;
    uint64_t address;
    uint64_t since; /* in ns since 1970: no sample that it names is older */
    const char *name;
};

/* What is missing from the tables. Losses belong to no task, so filters don't change them. */
struct profile_losses {
    uint64_t samples;     /* a map was full */
    uint64_t stacks;      /* samples kept, but without their callers */
    uint64_t branches;    /* branch records and ranges that a full map refused */
    uint64_t incomplete;  /* branch records that lack one end */
    uint64_t wrong_path;  /* branch records of speculation that was thrown away */
    uint64_t filtered;    /* samples and branch records that --all-user or --all-kernel excludes */
    uint64_t bad_ranges;  /* ranges that run backwards, or too far to be true */
    uint64_t mappings;    /* records of mmap, fork and exec, without which code may lack names */
    uint64_t throttles;   /* times that the kernel paused sampling as too costly */
    uint64_t undelivered; /* precise samples that the kernel dropped, or sent past the program */
    uint64_t stopped_ms;  /* in which the event didn't run: at most, and summed over the CPUs */
    uint64_t sleeps;      /* a map or ring was full */
};

/* A member of struct profile_losses: its key in JSON, and its words in a report. */
struct profile_loss_kind {
    const char *key, *words;
    size_t offset;
};

#define PROFILE_LOSS_KINDS (sizeof(struct profile_losses) / sizeof(uint64_t))
#define profile_loss(losses, kind) \
    (*(uint64_t *)((char *)(losses) + profile_loss_kinds[kind].offset))
extern const struct profile_loss_kind profile_loss_kinds[PROFILE_LOSS_KINDS];

/* How the samples were taken. */
struct profile_setup {
    char event[PROFILE_EVENT_SIZE]; /* "cycles", "cpu-clock" (whose period is in ns), or as typed */
    char others[PROFILE_MAX_EVENTS - 1][PROFILE_EVENT_SIZE]; /* each on its own overflow */
    size_t other_count;
    struct topdown_setup topdown; /* if the events are a method's */
    uint64_t frequency, period;   /* exactly one of the two is set */
    bool stacks, branches;
    bool some_branches; /* only some sorts were recorded, so the code between them isn't known */
    bool unwound;       /* by table, so that a stack without a mark is whole */
    bool no_counter;    /* no counter was free, so the default event became cpu-clock */
    bool sleeps;        /* were recorded too */
};

#define PROFILE_TABLE(type)  \
    struct {                 \
        struct type **items; \
        size_t count;        \
    }

struct profile {
    struct profile_setup setup;
    struct profile_losses lost;
    PROFILE_TABLE(profile_binary) binaries;
    PROFILE_TABLE(profile_function) functions;
    PROFILE_TABLE(profile_location) locations;
    PROFILE_TABLE(profile_stack) stacks; /* a caller comes before its callees */
    PROFILE_TABLE(profile_thread) threads;
    PROFILE_TABLE(profile_sample) samples;  /* one per thread and stack */
    PROFILE_TABLE(profile_branch) branches; /* one per thread and pair of ends */
    PROFILE_TABLE(profile_range) ranges;    /* likewise */
    PROFILE_TABLE(profile_gap) gaps;        /* one per PID */
    PROFILE_TABLE(profile_late_name) late_names;
    PROFILE_TABLE(profile_sleep) sleeps;
    struct profile_lookup *lookup;
};

struct profile *profile_new(void);
void profile_free(struct profile *profile);

/* Each finds or adds an item. Strings are copied; pointers must be this profile's own. */
const struct profile_binary *profile_add_binary(struct profile *profile, enum binary_type type,
                                                const char *path, const char *build_id);
/* NULL strings are unknown. */
const struct profile_function *profile_identify_function(struct profile *profile,
                                                         const struct profile_binary *binary,
                                                         struct function_identity identity);
/* For a function of which only the name is known. A NULL name is PROFILE_UNKNOWN. */
const struct profile_function *profile_add_function(struct profile *profile,
                                                    const struct profile_binary *binary,
                                                    const char *name);
const struct profile_location *profile_add_location(struct profile *profile,
                                                    const struct profile_function *function,
                                                    uint64_t offset, uint64_t address);
const struct profile_stack *profile_add_stack(struct profile *profile,
                                              const struct profile_stack *caller,
                                              const struct profile_location *location);
/* What the outermost frame of a stack with this ending has as its caller: a mark, or NULL. */
const struct profile_stack *profile_add_ending(struct profile *profile, enum stack_ending ending);
const struct profile_thread *profile_add_thread(struct profile *profile,
                                                const struct identity *who);

/* The new cause replaces the one that the PID had, unless it is GAP_NONE. */
const struct profile_gap *profile_add_gap(struct profile *profile, int pid, enum name_gap cause);
void profile_add_late_name(struct profile *profile, int pid, uint64_t address, uint64_t since,
                           const char *name);

/* For a finished profile: the thread is still found by its old names. */
void profile_rename_thread(struct profile *profile, struct profile_thread *thread,
                           const struct identity *who);

/* Each adds its amounts to the matching item, which is made if need be. */
void profile_add_sample(struct profile *profile, const struct profile_thread *thread,
                        const struct profile_stack *stack, const struct profile_weight *weight);
void profile_add_branch(struct profile *profile, const struct profile_thread *thread,
                        const struct profile_location *from, const struct profile_location *to,
                        const struct profile_outcomes *outcomes);
void profile_add_range(struct profile *profile, const struct profile_thread *thread,
                       const struct profile_location *start, const struct profile_location *end,
                       uint64_t count);
/* `sleep` needs no index, and its waker's name is copied. */
void profile_add_sleep(struct profile *profile, const struct profile_sleep *sleep);

typedef bool (*profile_filter)(const struct identity *who, void *context);

/* Adds to `sum` the threads of `part` that `filter` accepts, or all for a NULL filter, with the
 * losses. `sum` takes the setup of its first part. `part` may be NULL. Returns false, adding
 * nothing, if `part` sampled another event. */
bool profile_merge(struct profile *sum, const struct profile *part, profile_filter filter,
                   void *context);

void profile_losses_add(struct profile_losses *sum, const struct profile_losses *losses);
void profile_weight_add(struct profile_weight *sum, const struct profile_weight *weight);
void profile_outcomes_add(struct profile_outcomes *sum, const struct profile_outcomes *outcomes);
void sleep_amounts_add(struct sleep_amounts *sum, const struct sleep_amounts *amounts);
bool profile_is_off_cpu(const struct profile_setup *setup);
/* In these, `event` numbers the sampled events from 0. */
const char *profile_setup_event(const struct profile_setup *setup, size_t event);
struct event_weight profile_weight_of(const struct profile_weight *weight, size_t event);
/* Gives `weight` that event's part, and cycles or instructions if the event is one of a pair. */
void profile_weight_set(struct profile_weight *weight, const struct profile_setup *setup,
                        size_t event, struct event_weight part);
/* Whether cycles and instructions are both sampled, under the same modifiers. */
bool profile_setup_find_ipc(const struct profile_setup *setup, size_t *cycles,
                            size_t *instructions);
bool profile_setup_same_events(const struct profile_setup *a, const struct profile_setup *b);
/* Approximate, unless both are sampled: the counts between two samples go to the second. NAN if not
 * measured. */
double profile_weight_ipc(const struct profile_weight *weight);
/* For the caller to free. */
char *profile_function_spell(const struct profile_function *function, enum name_detail detail);
/* Whether it is one function without a symbol, or PROFILE_UNKNOWN: the rest of a binary's code. */
bool profile_is_unnamed(const struct profile_function *function);
/* What follows the name where people read it: " (inlined)", or nothing. */
const char *profile_function_remark(const struct profile_function *function);
/* The last part of the path. */
const char *profile_binary_name(const struct profile_binary *binary);
/* Whether it is run-time code that no perf map has named. */
bool profile_awaits_name(const struct profile_function *function);
/* The ending of which `function` is the mark, or ENDING_UNKNOWN. */
enum stack_ending profile_marked_ending(const struct profile_function *function);
/* Sums the samples by the ending of their stacks. */
void profile_count_endings(const struct profile *profile, uint64_t samples[ENDINGS]);
/* Of the samples, or off the CPU of the time, as one sleep can outweigh thousands. */
double profile_whole_share(const struct profile *profile);
/* Whether code can run straight from `start` to `end`. */
bool profile_is_range(const struct profile_location *start, const struct profile_location *end);
/* Of all the samples. Accepts NULL. */
struct profile_weight profile_total(const struct profile *profile);
/* A process that had `binary` in a sampled stack, or 0. */
int profile_pid_in(const struct profile *profile, const struct profile_binary *binary);
