#pragma once

#define CHAIN_INSTRUCTIONS 16
#define CHAIN_LOOP "1: .rept 14\n add %1, %1, %1\n .endr\n addic. %0, %0, -1\n bne 1b"
#define CHAIN_CLOBBERS "cr0", "xer"
#define JUMP_FORWARD "b 1f"
