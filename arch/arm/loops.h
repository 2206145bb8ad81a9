#pragma once

#define CHAIN_INSTRUCTIONS 16
#define CHAIN_LOOP "1: .rept 14\n add %1, %1, %1\n .endr\n subs %0, %0, #1\n bne 1b"
#define CHAIN_CLOBBERS "cc"
#define JUMP_FORWARD "b 1f"
