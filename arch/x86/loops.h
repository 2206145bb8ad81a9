#pragma once

#define CHAIN_INSTRUCTIONS 16
#define CHAIN_LOOP ".balign 64\n 1: .rept 14\n add %1, %1\n .endr\n dec %0\n jnz 1b"
#define CHAIN_CLOBBERS "cc"
#define JUMP_FORWARD "jmp 1f"
