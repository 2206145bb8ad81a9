/* For a machine without loops of its own, on which nothing is verified. */
#pragma once

#define CHAIN_INSTRUCTIONS 0
#define CHAIN_LOOP "" /* doubles %1 many times, and repeats that %0 times */
#define CHAIN_CLOBBERS "cc"
#define JUMP_FORWARD "" /* to the next label 1 */
