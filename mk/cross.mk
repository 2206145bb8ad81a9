# `make ARCH=arm64` builds build/arm64/bpfpmu against that architecture's Debian libraries.
# Only the command line counts, because shells often export ARCH for other purposes.
ifeq ($(origin ARCH),command line)
TOOLCHAIN := $(shell $(PYTHON) tests/lab/toolchain '$(strip $(ARCH))')
$(if $(TOOLCHAIN),,$(error cannot build for ARCH=$(ARCH)))
TRIPLET := $(word 1,$(TOOLCHAIN))
SYSROOT := $(word 2,$(TOOLCHAIN))
MACHINE_FLAGS := $(wordlist 3,$(words $(TOOLCHAIN)),$(TOOLCHAIN))
SYSROOT_LIBS := $(SYSROOT)/usr/lib/$(TRIPLET) $(SYSROOT)/lib/$(TRIPLET)

BUILD := build/$(ARCH)
# The cross builds are slow enough to be worth sharing between checkouts.
CC := $(if $(shell command -v ccache),CCACHE_NOHASHDIR=1 ccache) $(TRIPLET)-gcc
# Named one by one so that they come before any C library that was installed with the compiler.
TARGET_CFLAGS := $(MACHINE_FLAGS) --sysroot=$(SYSROOT) -isystem $(SYSROOT)/usr/include/$(TRIPLET) \
	-isystem $(SYSROOT)/usr/include
TARGET_LDFLAGS := $(MACHINE_FLAGS) --sysroot=$(SYSROOT) \
	$(foreach folder,$(SYSROOT_LIBS),-B$(folder) -L$(folder) -Xlinker -rpath-link=$(folder))
endif
