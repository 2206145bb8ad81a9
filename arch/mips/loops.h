#pragma once

#define CHAIN_INSTRUCTIONS 16
/* The last is in the delay slot. */
#define CHAIN_LOOP                                                          \
    ".set push\n .set noreorder\n 1: .rept 13\n daddu %1, %1, %1\n .endr\n" \
    "daddiu %0, %0, -1\n bnez %0, 1b\n daddu %1, %1, %1\n .set pop"
#define CHAIN_CLOBBERS "cc"
#define JUMP_FORWARD "b 1f"
