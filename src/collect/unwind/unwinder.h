/* The loader's half of bpf/sample/unwind.h. It finishes the walks that the kernel couldn't, and
 * gives the kernel what they needed, so that later samples stay there. */
#pragma once

#include <bpf/libbpf.h>

#include "collect/unwind/machine.h"
#include "model/profile.h"
#include "symbol/process/address_space.h"

struct unwinder;

/* Before the object is loaded, for `cpu_count` CPUs. With 0, the unwinder's maps are left out. */
void unwinder_size(struct bpf_object *object, unsigned cpu_count);
/* Once it is loaded. The unwind tables take at most `max_bytes`. */
struct unwinder *unwinder_new(const struct bpf_object *object, const struct frame_machine *machine,
                              struct address_spaces *spaces, uint64_t max_bytes);
void unwinder_free(struct unwinder *unwinder);
/* The copy's sample with all its frames, valid until the next call. The address spaces must be up
 * to date. */
const struct sample_value *unwinder_finish(struct unwinder *unwinder,
                                           const struct stack_copy *copy);
/* The same for a thread that is asleep with the user registers in `walk`. Its stack is read from
 * its memory; `head` has the rest of the sample. */
const struct sample_value *unwinder_walk_sleeper(struct unwinder *unwinder,
                                                 const struct sample_value *head,
                                                 const struct unwind_walk *walk);
/* Call after a run of copies. It may wait for tens of milliseconds. */
void unwinder_publish(struct unwinder *unwinder);
/* Checks what the kernel has against the mappings at `time`, for the processes of `profile`, and
 * frees what is no longer used. */
void unwinder_review(struct unwinder *unwinder, const struct profile *profile, uint64_t time);
