/* What the unwinder in the kernel shares with the loader. */
#pragma once

#include "bpf/sample/shared.h"

/* How a frame leads to its caller. Most rules find the CFA, which is the caller's stack pointer. */
enum rule_kind {
    RULE_UNKNOWN, /* no table describes the code */
    RULE_DAMAGED, /* or beyond what a rule can say */
    RULE_OUTERMOST,
    RULE_SP, /* the CFA is that register plus the offset */
    RULE_FP,
    RULE_BX,     /* x86's, in which the dynamic linker keeps its frame */
    RULE_PLT,    /* x86's stubs of 16 bytes, which have pushed a word from byte `offset` on */
    RULE_SIGNAL, /* the kernel saved the interrupted registers here */
    RULE_GO,     /* by frame pointer, which may lead to another stack, and ends at 0 */
};

/* Where a register is saved: at an offset from the CFA, or else one of these. */
#define SAVED_NOWHERE 0 /* it is unchanged; for the return address, in the link register */
#define SAVED_LOST 1
#define SAVED_AT_FP 2 /* as in a function that realigns its stack */

struct unwind_rule {
    __s32 offset;
    __s32 return_at, fp_at;
    __s16 bx_at;
    __u8 kind;
    __u8 loaded; /* if not 0, the CFA is the word found as above, plus this, less 1 */
};

/* A table is an array of 32-bit words: a header, a directory, rows and rules. The directory has the
 * place of the first row of each 4 KiB page of code, and one more for the end. A row has the
 * offset in its page at which a rule starts to hold, above the rule's number. The first row is at
 * 0. */
struct unwind_header {
    __u32 pages, rules; /* `rules` is a place, and a multiple of RULE_WORDS */
    __u32 zero[2];
};

#define HEADER_WORDS 4
#define RULE_WORDS 4
#define RULE_NUMBER_BITS 16
#define CODE_PAGE_BITS 12
#define CODE_PAGE_MASK ((1U << CODE_PAGE_BITS) - 1)
#define TABLE_BLOCK_WORDS 1024 /* the kernel holds a table as an array of such blocks */

#define UNWIND_TABLES 4096
#define TABLE_NONE UNWIND_TABLES          /* code made at run time, or in no readable ELF file */
#define TABLE_NO_ROOM (UNWIND_TABLES + 1) /* it would pass the cap on memory */

struct unwind_mapping {
    __u64 start, end;
    __u64 base; /* the address of the table's first page */
    /* Where the file's build ID is loaded, or 0, and how it begins. The loader learns too late that
     * another library has taken the same place. */
    __u64 check_address;
    __u32 check, table;
    __u64 serial; /* of the table, from 1. Unlike its number, it is never used again. */
};

struct unwind_key {
    __u64 process_id, image;
};

#define MAPPING_BITS 7
#define UNWIND_MAPPINGS (1 << MAPPING_BITS)

/* The mappings that a process's stacks have been seen to cross, sorted. */
struct unwind_process {
    struct unwind_key key;
    __u64 quiet_until; /* until then a caller in no mapping is garbage, and not worth a copy */
    __u64 count;
    struct unwind_mapping mappings[UNWIND_MAPPINGS];
};

/* What differs between architectures. */
struct unwind_machine {
    __u64 address_mask; /* leaves out the signature in a return address */
    __u32 fp_to_cfa;
    /* Where a signal frame has each register, from the stack pointer; 0 for none. */
    __u32 signal_pc, signal_sp, signal_fp, signal_bx, signal_link;
    __u8 is_x86;
    __u8 record_floats; /* the saved frame pointer may be anywhere in a frame */
};

/* The registers of the frame that a walk has reached. */
struct unwind_walk {
    __u64 pc, sp, fp, bx, link;
    __u64 result;      /* x86's rax, in the innermost frame */
    __u64 first_sp;    /* with which the program started */
    __u32 interrupted; /* `pc` is the next instruction to run, and not a return address */
    __u32 sp_guessed;
    /* A search keeps its bounds here, because the verifier doesn't track values in maps. */
    volatile __u64 low, high;
};

#define RED_ZONE 128 /* below x86's stack pointer, where a function may keep registers */
#define COPY_PAGE 4096
#define COPY_PAGES 16

/* A sample whose walk needs what only the loader can find, with the stack from there on. */
struct stack_copy {
    struct unwind_walk walk;
    __u64 sampled;  /* the address, for the first frame */
    __u64 address;  /* of the first page */
    __u64 readable; /* a bit for each page; those after the last are left off the record */
    __u64 pages;    /* that were tried */
    __u64 sample[SAMPLE_VALUE_SIZE(SAMPLE_FRAMES) / sizeof(__u64)];
    __u8 bytes[COPY_PAGES * COPY_PAGE];
};

_Static_assert(sizeof(struct unwind_rule) == RULE_WORDS * sizeof(__u32), "no padding");
_Static_assert(sizeof(struct unwind_header) == HEADER_WORDS * sizeof(__u32), "no padding");
