/* What a command writes to the terminal while the screen is up: its end is kept, for afterwards. */
#pragma once

#include "base/failure.h"

struct held_output;

int held_output_open(struct held_output **output, struct failure *failure);
/* For the command to write to. It stays the output's to close. */
int held_output_write_end(const struct held_output *output);

/* These accept NULL. */
/* Prints what is held. */
void held_output_close(struct held_output *output);
/* Readable when there is something to take; -1 for NULL. */
int held_output_fd(const struct held_output *output);
/* Never waits. */
void held_output_take(struct held_output *output);
