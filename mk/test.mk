# Each tests/workloads/NAME.c is a program with known behaviour, for the tests to measure.
# One that needs other flags sets them: $(BUILD)/workloads/NAME: WORKLOAD_FLAGS += -O0
WORKLOADS := $(patsubst tests/%.c,$(BUILD)/%,$(wildcard tests/workloads/*.c))
WORKLOAD_FLAGS := -std=gnu11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -O2 -g -fno-omit-frame-pointer -pthread \
	-Wall -Wextra -Werror

.PHONY: check test test-all test-programs workloads guest-programs

# The host's tests sleep about as long as they work, so each CPU takes two.
check:
	@scripts/install-packages build test-host
	@$(MAKE) -s -j$(JOBS) test-programs
	@$(MAKE) -s -j$(JOBS) --keep-going --output-sync test-unit
	$(SUDO) $(PYTHON) -B -m pytest -q -n $$((2 * $(JOBS))) --dist loadgroup --machines host \
		-m 'not slow and not tools and not long' $(PYTEST_FLAGS)

test: PYTEST_SELECTION := -m 'not slow'
test-all: LAB_SELECTION := --slow
test test-all:
	@scripts/install-packages build test $(if $(LAB_SELECTION),slow)
	@$(MAKE) -s -j$(JOBS) test-programs
	@$(MAKE) -s -j$(JOBS) --keep-going --output-sync test-unit
	@tests/lab/prepare $(LAB_SELECTION)
	$(SUDO) env CI=$(CI) BPFPMU_LAB_CACHE="$$(tests/lab/prepare --show-cache)" \
		$(PYTHON) -B -m pytest -q -n $(JOBS) --dist loadgroup $(PYTEST_SELECTION) $(PYTEST_FLAGS)

test-programs: all static workloads $(patsubst tests/%.c,build/%,$(wildcard tests/unit/*_test.c))

workloads: $(WORKLOADS)

$(BUILD)/workloads/%: tests/workloads/%.c $(wildcard tests/workloads/*.h) mk/test.mk
	@mkdir -p $(@D)
	$(CC) $(WORKLOAD_FLAGS) $(TARGET_CFLAGS) $(TARGET_LDFLAGS) -o $@ $<

# Binding a symbol on its first call would add a thousand instructions to the loop's.
$(BUILD)/workloads/known_loop $(BUILD)/workloads/calls: WORKLOAD_FLAGS += -Wl,-z,now

# As distributions build, but with every call kept. GCC 12 makes no tables for RISC-V unless asked.
$(BUILD)/workloads/frames $(BUILD)/workloads/waits: WORKLOAD_FLAGS += -fomit-frame-pointer -fasynchronous-unwind-tables \
	-fno-optimize-sibling-calls -fno-builtin-labs

# The x86 PMU model chooses a profile by the address of the code.
ifeq ($(findstring x86_64,$(shell $(CC) -dumpmachine)),x86_64)
$(BUILD)/workloads/bottleneck: WORKLOAD_FLAGS += -no-pie -fno-pie \
	-Wl,--section-start=.fast=0x71100000,--section-start=.memory=0x71200000 \
	-Wl,--section-start=.branchy=0x71300000 -Wl,--section-start=.cache=0x71400000
endif

guest-programs: all workloads $(BUILD)/agent

$(BUILD)/agent: tests/lab/agent.c
	@mkdir -p $(@D)
	$(CC) $(WORKLOAD_FLAGS) $(TARGET_CFLAGS) $(TARGET_LDFLAGS) -o $@ $<
