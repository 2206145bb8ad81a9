/* The terminal while the screen is up. Its settings are restored on exit(3), on any signal that
 * can be caught, and around Ctrl-Z. */
#pragma once

#include <stdint.h>

#include "base/failure.h"

#define TERMINAL_CONTROL(letter) ((letter)&0x1f)
#define TERMINAL_ESCAPE 27
/* Keys are Unicode characters; keys without a character are ncurses's KEY_ codes, negated. */
#define TERMINAL_KEY(code) (-(code))

int terminal_open(struct failure *failure);
void terminal_close(void);
/* Sleeps until a key, a signal, the timeout or input on either descriptor, which may be -1. Returns
 * whether `fd` is readable. */
bool terminal_wait(int fd, int waking_fd, uint64_t timeout_ns);
/* Doesn't wait. Enter is '\n' and Backspace is '\b', whatever the terminal sends. */
bool terminal_read_key(int *key);
/* Takes the repeats of `key` that are waiting, as from a held key, and returns how many. */
int terminal_take_repeats(int key);
/* Whether SIGINT, SIGTERM or SIGHUP has arrived, or the terminal has gone. */
bool terminal_wants_exit(void);
