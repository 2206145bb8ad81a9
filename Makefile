VERSION := 0.1.0
BUILD := build
CLANG ?= clang
BPFTOOL ?= $(firstword $(shell command -v bpftool) /usr/sbin/bpftool)
PYTHON ?= /usr/bin/python3
JOBS := $(shell nproc)
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
MAKEFLAGS += --no-print-directory --no-builtin-rules

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:

# With ARCH set, this moves BUILD and sets CC, TARGET_CFLAGS and TARGET_LDFLAGS.
-include mk/cross.mk

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Werror -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat-security
SOURCE_FLAGS := -std=gnu11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DBPFPMU_VERSION='"$(VERSION)"' -Isrc -I. \
	-isystem build/skeletons $(WARNINGS)
# libdw needs liblzma itself, so its packages bring that along.
# libiberty is first, or a static libdw would take its obstacks for the C library's.
LIBS := -liberty -lbpf -ldw -lelf -levent_extra -levent_core -lncursesw -ltinfo -ljansson \
	-lunistring -llzma -lz -lm
# What libdw and libelf may have been built with.
STATIC_LIBS = $(foreach name,bz2 zstd,\
	$(if $(filter /%,$(shell $(CC) $(TARGET_LDFLAGS) -print-file-name=lib$(name).a)),-l$(name)))
# Version 2 of the instruction set has no fetching atomics, which Linux 5.10 would refuse.
BPF_FLAGS := -target bpfel -mcpu=v2 -O2 -g -I. -Wall -Wextra -Werror -Wno-unused-parameter \
	-idirafter /usr/include/$(shell cc -print-multiarch)

SOURCES := $(sort $(wildcard src/*.c src/*/*.c src/*/*/*.c src/*/*/*/*.c arch/*.c arch/*/*.c))
OBJECTS := $(SOURCES:%.c=$(BUILD)/obj/%.o)
BPF_SOURCES := $(wildcard bpf/*/*.bpf.c)
BPF_HEADERS := $(wildcard bpf/*/*.h vmlinux/*.h)
# The BPF objects are the same for every architecture, so cross builds share them.
SKELETONS := $(BPF_SOURCES:bpf/%.bpf.c=build/skeletons/%.skel.h)

.PHONY: all static run clean
all: $(BUILD)/bpfpmu

run:
	@scripts/install-packages build
	@$(MAKE) -s -j$(JOBS) all
	$(SUDO) $(BUILD)/bpfpmu top

clean:
	rm -rf build

$(BUILD)/bpfpmu: $(OBJECTS)
	$(CC) $(CFLAGS) $(TARGET_LDFLAGS) $(LDFLAGS) -Wl,--as-needed -o $@ $^ $(LIBS)

static: $(BUILD)/bpfpmu-static

# The linker warns that the C library may load others, which packaging/static.c prevents.
$(BUILD)/bpfpmu-static: $(OBJECTS) $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard packaging/*.c))
	$(CC) $(CFLAGS) $(TARGET_LDFLAGS) $(LDFLAGS) -static -Wl,--wrap=dlopen,--gc-sections,--strip-debug \
		-o $@ $^ $(LIBS) $(STATIC_LIBS) 2>$@.log || { cat $@.log >&2; exit 1; }

# The flags are in this file, so what is compiled depends on it.
# -MD, because -MMD would leave out the skeletons, which are system headers to keep them unlinted.
$(BUILD)/obj/%.o: %.c Makefile | $(SKELETONS)
	@mkdir -p $(@D)
	$(CC) $(SOURCE_FLAGS) $(TARGET_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MD -MP -c -o $@ $<

build/skeletons/%.bpf.o: bpf/%.bpf.c $(BPF_HEADERS) Makefile
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -c -o $@ $<
	llvm-strip -g $@

build/skeletons/count/count_lean.bpf.o: bpf/count/count.bpf.c

# clang-tidy follows calls into system headers, and takes libbpf's destructor there for a leak.
build/skeletons/%.skel.h: build/skeletons/%.bpf.o
	{ echo '// NOLINTBEGIN' && $(BPFTOOL) gen skeleton $< name $(*F)_bpf && \
		echo '// NOLINTEND'; } > $@

-include $(OBJECTS:.o=.d)
include $(filter-out mk/cross.mk,$(sort $(wildcard mk/*.mk)))
